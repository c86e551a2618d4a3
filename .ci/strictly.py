"""Run the gpuclust command, with any deprecation that its own code causes as an error."""

import warnings

from gpuclust.cli import main

for category in (DeprecationWarning, PendingDeprecationWarning, FutureWarning):
    warnings.filterwarnings("error", category=category, module=r"gpuclust\b")
main()
