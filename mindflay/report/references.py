"""The works that a methods paragraph cites, by their form in the text."""

REFERENCES = {
    "Allefeld et al., 2016": "Allefeld, C., Görgen, K., & Haynes, J.-D. (2016). Valid population inference for "
    "information-based imaging: From the second-level t-test to prevalence inference. NeuroImage, 141, 378–392. "
    "doi:10.1016/j.neuroimage.2016.07.040",
    "Benjamini & Hochberg, 1995": "Benjamini, Y., & Hochberg, Y. (1995). Controlling the false discovery rate: A "
    "practical and powerful approach to multiple testing. Journal of the Royal Statistical Society, Series B, 57(1), "
    "289–300. doi:10.1111/j.2517-6161.1995.tb02031.x",
    "Crosse et al., 2016": "Crosse, M. J., Di Liberto, G. M., Bednar, A., & Lalor, E. C. (2016). The multivariate "
    "temporal response function (mTRF) toolbox: A MATLAB toolbox for relating neural signals to continuous stimuli. "
    "Frontiers in Human Neuroscience, 10, 604. doi:10.3389/fnhum.2016.00604",
    "Haufe et al., 2014": "Haufe, S., Meinecke, F., Görgen, K., Dähne, S., Haynes, J.-D., Blankertz, B., & Bießmann, "
    "F. (2014). On the interpretation of weight vectors of linear models in multivariate neuroimaging. NeuroImage, "
    "87, 96–110. doi:10.1016/j.neuroimage.2013.10.067",
    "King & Dehaene, 2014": "King, J.-R., & Dehaene, S. (2014). Characterizing the dynamics of mental "
    "representations: The temporal generalization method. Trends in Cognitive Sciences, 18(4), 203–210. "
    "doi:10.1016/j.tics.2014.01.002",
    "Ledoit & Wolf, 2004": "Ledoit, O., & Wolf, M. (2004). A well-conditioned estimator for large-dimensional "
    "covariance matrices. Journal of Multivariate Analysis, 88(2), 365–411.",
    "Maris & Oostenveld, 2007": "Maris, E., & Oostenveld, R. (2007). Nonparametric statistical testing of EEG- and "
    "MEG-data. Journal of Neuroscience Methods, 164(1), 177–190. doi:10.1016/j.jneumeth.2007.03.024",
    "Olsen et al., 2024": "Olsen, A. S., Nielsen, J. D., & Mørup, M. (2024). Coupled generator decomposition for "
    "fusion of electro- and magnetoencephalography data. EUSIPCO 2024.",
    "Sassenhagen & Draschkow, 2019": "Sassenhagen, J., & Draschkow, D. (2019). Cluster-based permutation tests of "
    "MEG/EEG data do not establish significance of effect latency or location. Psychophysiology, 56(6), e13335. "
    "doi:10.1111/psyp.13335",
    "Smith & Nichols, 2009": "Smith, S. M., & Nichols, T. E. (2009). Threshold-free cluster enhancement: Addressing "
    "problems of smoothing, threshold dependence and localisation in cluster inference. NeuroImage, 44(1), 83–98. "
    "doi:10.1016/j.neuroimage.2008.03.061",
    "Walther et al., 2016": "Walther, A., Nili, H., Ejaz, N., Alink, A., Kriegeskorte, N., & Diedrichsen, J. (2016). "
    "Reliability of dissimilarity measures for multi-voxel pattern analysis. NeuroImage, 137, 188–200. "
    "doi:10.1016/j.neuroimage.2015.12.012",
}


def cited_in(text: str) -> list[str]:
    """The full references of the citations in ``text``, by first author."""
    return [reference for citation, reference in REFERENCES.items() if citation in text]
