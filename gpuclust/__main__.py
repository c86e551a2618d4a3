"""``python -m gpuclust`` is the ``gpuclust`` command."""

from .cli import main

if __name__ == "__main__":
    main()
