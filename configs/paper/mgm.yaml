# Masked gene modelling, with the paper's network and settings.
#   python train.py fit --config configs/paper/mgm.yaml --data.path FILE --trainer.default_root_dir DIR
model:
  class_path: bulkrna.modules.mgm.MaskedGeneModelling
  init_args:
    network: paper
    width: 500
    mask_share: 0.15
data:
  class_path: bulkrna.training.data.AnnDataModule
  init_args:
    n_genes: 10000
trainer:
  max_epochs: 200
stopping:
  patience: 15
