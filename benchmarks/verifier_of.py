"""python -m benchmarks.verifier_of RESTORER FILE: save a restorer's verifier as a classifier of its own."""

import sys

import stickerproof as sp
from stickerproof.store.container import read_contents
from stickerproof.store.formats import restorer_from

if __name__ == "__main__":
    sp.save(restorer_from(read_contents(sys.argv[1])).verifier, sys.argv[2])
