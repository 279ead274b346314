# Experimental: an embedding blind to depth, missing genes, platform and study.
#   python train.py fit --config configs/invariant.yaml --data.path FILE --trainer.default_root_dir DIR
model:
  class_path: bulkrna.modules.invariant.Invariant
  init_args:
    width: 500
data:
  class_path: bulkrna.training.data.AnnDataModule
trainer:
  max_epochs: 200
