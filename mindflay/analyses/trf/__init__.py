"""`trf`: stimulus-response models."""

from mindflay.plugins import Analysis, hookimpl


@hookimpl
def mindflay_analyses() -> list[Analysis]:
    return [Analysis(name='trf',summary='Fit forward and backward stimulus-response models.',panel='Analyses',target=f"{__name__}.trf:trf",describe=f"{__name__}.summary:summary",respell=f"{__name__}.flag_files:respell",),]
