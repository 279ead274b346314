# The deterministic autoencoder, with the paper's network and settings.
#   python train.py fit --config configs/paper/autoencoder.yaml --data.path FILE --trainer.default_root_dir DIR
model:
  class_path: bulkrna.modules.autoencoder.Autoencoder
  init_args:
    network: paper
    width: 500
    dropout: 0.2
data:
  class_path: bulkrna.training.data.AnnDataModule
  init_args:
    n_genes: 10000
trainer:
  max_epochs: 200
stopping:
  patience: 15
