# Masked gene modelling, started at the principal components. The paper's is in configs/paper/.
#   python train.py fit --config configs/mgm.yaml --data.path FILE --trainer.default_root_dir DIR
model:
  class_path: bulkrna.modules.mgm.MaskedGeneModelling
  init_args:
    width: 500
data:
  class_path: bulkrna.training.data.AnnDataModule
trainer:
  max_epochs: 200
