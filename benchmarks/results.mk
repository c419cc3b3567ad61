# The runs behind the manual's results. `make results` does them in .bench/results, and skips those that are done.
.DELETE_ON_ERROR:
export OMP_NUM_THREADS = 1

DATA = $(STICKERPROOF_REAL_DATA)/data
LISA = $(DATA)/lisa
LISA_CNN = lisa-cnn --weights $(STICKERPROOF_REAL_DATA)/models/lisa-cnn.safetensors
AUDIT = stickerproof audit $(LISA_CNN) $(LISA) -o $(@D)
PAPERS = $(addprefix --defense=,oracle-remapt oracle-reconst reconst-seq-rank3 nol-reconst-par100-sf)
DEFENSES = $(addprefix --defense=,$(filter %.safetensors,$^))

tables: trust large frames designs
	python -m benchmarks.results

# Trust

trust: $(addsuffix /results.json,lisa robust others longer-training longer-attack gtsrb) marks.md

restorer.safetensors:
	stickerproof harden $(LISA_CNN) $(LISA) -o $@

# `train --robust` would learn this very verifier again, as a test checks.
robust.safetensors: restorer.safetensors
	python -m benchmarks.verifier_of $< $@

robust-effort3.safetensors:
	stickerproof train $(LISA) --robust -o $@ --effort 3

doa.safetensors:
	stickerproof train $(LISA) --doa -o $@

# The robust classifier of version 0.2 was trained for its label alone.
untrusting.safetensors:
	mkdir -p version-0.2 && git -C $(ROOT) archive 9f4c286 src | tar -x -C version-0.2
	PYTHONPATH=version-0.2/src python -m stickerproof train $(LISA) --robust -o $@

strangers.csv:
	python -m benchmarks.strangers $@

lisa/results.json: restorer.safetensors strangers.csv
	$(AUDIT) --strangers strangers.csv $(PAPERS) $(DEFENSES)

robust/results.json: robust.safetensors strangers.csv
	$(AUDIT) --strangers strangers.csv $(DEFENSES)

others/results.json: doa.safetensors strangers.csv | untrusting.safetensors
	CLASSIFIER=untrusting.safetensors $(AUDIT) --strangers strangers.csv $(DEFENSES) \
	  --defense benchmarks.confidence:thresholded

longer-training/results.json: robust-effort3.safetensors strangers.csv
	$(AUDIT) --strangers strangers.csv $(DEFENSES)

longer-attack/results.json: robust.safetensors
	python -m benchmarks.longer_attack $< $(@D)

gtsrb.csv:
	python -m benchmarks.marks split $@

gtsrb.safetensors: gtsrb.csv
	stickerproof train $< -o $@

gtsrb-restorer.safetensors: gtsrb.safetensors
	stickerproof harden $< gtsrb.csv -o $@

GTSRB = gtsrb.safetensors gtsrb-restorer.safetensors

gtsrb/results.json: $(GTSRB)
	stickerproof audit $< gtsrb.csv -o $(@D) --defense gtsrb-restorer.safetensors --adaptive-photos 100

marks.md: $(GTSRB)
	python -m benchmarks.marks $^ > $@

# A large model

RESNET = benchmarks.networks:ResNet18 --weights ../resnet18.safetensors --size 224 \
  --classes $(STICKERPROOF_REAL_DATA)/models/lisa-cnn.classes.txt

large: resnet/results.json resnet-onnx/results.json

../resnet18.safetensors:
	python -m benchmarks.prepare

restorer-224.safetensors: | ../resnet18.safetensors
	stickerproof harden $(RESNET) $(LISA) -o $@

resnet.onnx: | ../resnet18.safetensors
	stickerproof export $(RESNET) -o $@

resnet/results.json: restorer-224.safetensors
	stickerproof audit $(RESNET) $(LISA) -o $(@D) $(PAPERS) $(DEFENSES)

resnet-onnx/results.json: resnet.onnx restorer-224.safetensors
	stickerproof audit $< $(LISA) -o $(@D) $(PAPERS) $(DEFENSES)

# Whole frames

frames: scan-reading.md scan-audit.md scan-stop-sign.md

scan-reading.md scan-audit.md: $(GTSRB)
	python -m benchmarks.video $(@:scan-%.md=%) $^ > $@

scan-stop-sign.md: restorer.safetensors
	python -m benchmarks.video stop-sign $< > $@

# Designs

ARTWORK_de = $(DATA)/artwork-de
PHOTOS_us = --photos $(LISA)
DESIGN = stickerproof design $(ARTWORK_$*) -o $(@D)

designs: $(foreach x,us de,design-$x.md $(addsuffix /results.json,design-$x-30 design-$x-4 red-$x))

design-us/results.json design-de/results.json: design-%/results.json:
	$(DESIGN) --attack-views 400

design-%-30/results.json:
	$(DESIGN) --patch 30% --attack-views 0

design-%-4/results.json:
	$(DESIGN) --patch 2% --patches 4 --attack-views 0

red-%/results.json:
	stickerproof reproduce red $(ARTWORK_$*) $(PHOTOS_$*) -o $(@D)

design-us.md: design-us/results.json
	python -m benchmarks.designs $(<D) $(LISA) > $@

design-de.md: design-de/results.json
	python -m benchmarks.designs $(<D) $(DATA)/gtsrb > $@
