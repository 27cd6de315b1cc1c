"""Repaints a picture in a few colours: quantise.py PICTURE OUT.png [COLOURS]. Needs Pillow."""

import sys

import numpy as np
from coexec import KMeans
from PIL import Image

source, target, *colours = sys.argv[1:]
picture = np.asarray(Image.open(source).convert("RGB"))
model = KMeans(int(colours[0]) if colours else 16, random_state=0)
labels = model.fit_predict(picture.reshape(-1, 3).astype(np.float32))
palette = model.cluster_centers_.round().astype(np.uint8)
Image.fromarray(palette[labels].reshape(picture.shape)).save(target)
