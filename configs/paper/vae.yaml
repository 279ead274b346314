# The variational autoencoder, with the paper's network and settings.
#   python train.py fit --config configs/paper/vae.yaml --data.path FILE --trainer.default_root_dir DIR
model:
  class_path: bulkrna.modules.vae.VAE
  init_args:
    network: paper
    width: 500
    beta: 0.1
    sampling_seed: 0
data:
  class_path: bulkrna.training.data.AnnDataModule
  init_args:
    n_genes: 10000
trainer:
  max_epochs: 200
stopping:
  patience: 15
