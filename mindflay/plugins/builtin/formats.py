"""The built-in file formats."""

from mindflay.plugins import Format, hookimpl

_READ_RAW = "mindflay.io.formats.continuous:read"
# The rest of what mne.io.read_raw reads. BOXY's suffix belongs to tables, so it needs --input-format.
_OTHER_CONTINUOUS = {
    "blackrock": ("Blackrock NSx", (".ns3",)),
    "boxy": ("ISS Imagent BOXY", ()),
    "cnt": ("Neuroscan and ANT Neuro", (".cnt",)),
    "ctf": ("CTF, a folder", (".ds",)),
    "curry": ("Curry and BCI2000", (".cdt", ".dap", ".dat")),
    "egi": ("EGI, a folder", (".mff",)),
    "eximia": ("Nexstim eXimia", (".nxe",)),
    "eyelink": ("EyeLink", (".asc",)),
    "fil": ("FIL OPM and Artemis 123", (".bin",)),
    "gdf": ("GDF", (".gdf",)),
    "kit": ("KIT, Yokogawa and Ricoh", (".con", ".sqd")),
    "mef": ("MEF3, a folder", (".mefd",)),
    "nedf": ("Neuroelectrics", (".nedf",)),
    "nicolet": ("Nicolet", (".data",)),
    "nihon": ("Nihon Kohden", (".eeg",)),
    "nirx": ("NIRx, given by its header file", (".hdr",)),
    "persyst": ("Persyst, given by its layout file", (".lay",)),
    "snirf": ("fNIRS in SNIRF", (".snirf",)),
}


@hookimpl
def mindflay_formats() -> list[Format]:
    return [
        Format(
            name="fif",
            summary="MNE epochs, averages and continuous data",
            suffixes=(".fif", ".fif.gz"),
            signature=b"\0\0\0d\0\0\0\x1f",
            read="mindflay.io.formats.fif:read",
            write="mindflay.io.formats.fif:write",
            write_result="mindflay.io.formats.fif:write_result",
        ),
        Format(
            name="hdf5",
            summary="Trials or continuous signals in HDF5",
            suffixes=(".h5", ".hdf5", ".hdf"),
            signature=b"\x89HDF",
            read="mindflay.io.formats.hdf5:read",
            write="mindflay.io.formats.hdf5:write",
        ),
        Format(
            name="stc",
            summary="MNE source estimates, on surfaces and in volumes",
            suffixes=(".stc", "-lh.stc", "-rh.stc", "-vl.stc", "-vol.stc", "-stc.h5"),
            read="mindflay.io.formats.mne_sources:read",
            write="mindflay.io.formats.mne_sources:write",
            write_result="mindflay.io.formats.mne_sources:write_result",
        ),
        Format(
            name="npz",
            summary="Trials or continuous signals in a NumPy archive",
            suffixes=(".npz",),
            signature=b"PK\x03\x04",
            read="mindflay.io.formats.npz:read",
        ),
        Format(
            name="matlab",
            summary="FieldTrip structures and plain arrays in; results out",
            suffixes=(".mat",),
            signature=b"MATLAB",
            read="mindflay.io.formats.matlab:read",
            write_result="mindflay.io.formats.matlab:write_result",
        ),
        Format(
            name="eeglab",
            summary="EEGLAB datasets, epoched or continuous",
            suffixes=(".set",),
            read="mindflay.io.formats.matlab:read",
        ),
        Format(
            name="erplab",
            summary="ERPLAB's binned trials and averages",
            suffixes=(".best", ".erp"),
            read="mindflay.io.formats.matlab:read",
        ),
        Format(
            name="edf",
            summary="Continuous EDF and EDF+",
            suffixes=(".edf",),
            signature=b"0       ",
            read="mindflay.io.formats.continuous:read_edf",
        ),
        Format(
            name="bdf",
            summary="Continuous BioSemi BDF",
            suffixes=(".bdf",),
            signature=b"\xffBIOSEMI",
            read="mindflay.io.formats.continuous:read_edf",
        ),
        Format(
            name="brainvision",
            summary="Continuous BrainVision, given by its header file",
            suffixes=(".vhdr", ".ahdr"),
            read=_READ_RAW,
        ),
        *(
            Format(name=name, summary=f"Continuous {maker}", suffixes=suffixes, read=_READ_RAW)
            for name, (maker, suffixes) in _OTHER_CONTINUOUS.items()
        ),
        Format(
            name="netcdf",
            summary="Whole results in netCDF4",
            suffixes=(".nc",),
            read_result="mindflay.io.formats.netcdf:read_result",
            write_result="mindflay.io.formats.netcdf:write_result",
        ),
        Format(
            name="json",
            summary="Whole results in JSON",
            suffixes=(".json",),
            read_result="mindflay.io.tables.writing:read_json",
            write_result="mindflay.io.tables.writing:write_json",
        ),
        Format(
            name="table",
            summary="Tidy tables of results",
            suffixes=(".csv", ".tsv", ".txt", ".xlsx"),
            read_result="mindflay.io.tables.scores:read_result",
            write_result="mindflay.io.tables.writing:write_table",
        ),
        Format(
            name="tfrecord",
            summary="TensorFlow records, one for each frame or trial",
            suffixes=(".tfrecords", ".tfrecord", ".tfrecords.gz", ".tfrecord.gz"),
            read="mindflay.io.formats.tfrecord:read",
            write="mindflay.io.formats.tfrecord:write",
            folder_is_subject=True,
        ),
    ]
