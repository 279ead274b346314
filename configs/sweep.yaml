# A W&B sweep over masked gene modelling. Set data.path, then:
#   wandb sweep configs/sweep.yaml && wandb agent SWEEP_ID
# It selects on the self-supervised loss, so held-out donors stay unused. Losses are comparable only
# under the same task: do not add mask_share or n_genes here. Each run gets its own folder in runs/.
program: train.py
method: bayes
metric:
  name: best_val_loss
  goal: minimize
command: ["${env}", "${interpreter}", "${program}", fit, --config, configs/mgm.yaml, --wandb, "${args}"]
parameters:
  data.path:
    value: corpus.h5ad
  data.batch_size:
    values: [32, 64, 256]
  model.learning_rate:
    distribution: log_uniform_values
    min: 1.0e-4
    max: 3.0e-3
  model.dropout:
    values: [0.0, 0.1, 0.2, 0.3]
