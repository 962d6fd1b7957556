"""Works that the methods of several analyses cite, by their form in the text."""

REFERENCES = {
    "Haufe et al., 2014": "Haufe, S., Meinecke, F., Görgen, K., Dähne, S., Haynes, J.-D., Blankertz, B., & Bießmann, "
    "F. (2014). On the interpretation of weight vectors of linear models in multivariate neuroimaging. NeuroImage, "
    "87, 96–110. doi:10.1016/j.neuroimage.2013.10.067",
    "Ledoit & Wolf, 2004": "Ledoit, O., & Wolf, M. (2004). A well-conditioned estimator for large-dimensional "
    "covariance matrices. Journal of Multivariate Analysis, 88(2), 365–411.",
    "Walther et al., 2016": "Walther, A., Nili, H., Ejaz, N., Alink, A., Kriegeskorte, N., & Diedrichsen, J. (2016). "
    "Reliability of dissimilarity measures for multi-voxel pattern analysis. NeuroImage, 137, 188–200. "
    "doi:10.1016/j.neuroimage.2015.12.012",
}
