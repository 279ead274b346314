# The age experiments of Zhou, Agarwal, Gopinath and Kassis (2025), doi:10.1101/2025.08.15.670537.
#   python evaluate.py --config configs/paper/age.yaml DATA --out DIR
# Its TabICL is v1.1: add --tabicl-weights hub-v1.1.
# Any flag overrides this file. docs/paper.md explains its keys.
target: age
authors_data: their 57,873 samples from ARCHS4

draw_size: 10000 # TabPFN's limit; lower it to give a small cohort the paper's shortage of rows
members: 15
cuts: [35, 70]
min_subgroup: 300

experiments:
  - name: phase_1
    title: "Phase 1: equal constraints"
    text: Every method reads the 500 most variable genes, and the same draw of training rows.
    max_rows: draw_size
    methods:
      - { name: tabpfn, authors: R² 0.606 }
      - { name: variable_random_forest, authors: R² 0.541 }
      - { name: variable_xgboost, authors: R² 0.528 }
      - variable_linear
      - variable_ridge

  - name: gene_counts
    title: The score against the number of genes
    text: Naive TabPFN on the most variable genes. The authors saw most of the gain by 100.
    max_rows: draw_size
    gene_counts: [10, 25, 50, 100, 250, 500]
    methods: [tabpfn]

  - name: phase_2
    title: "Phase 2: baselines on all genes against the adaptations"
    text: >-
      The classical methods read every gene and row. Encoders are pretrained inside each fold, except
      BulkFormer, whose published weights come through --encoder.
    methods:
      - { name: tabpfn, max_rows: draw_size, authors: R² 0.607 }
      - { name: tabpfn_ensemble, authors: &ensembles R² 0.616 to 0.627 (both ensembles) }
      - { name: tabpfn_vote, authors: *ensembles }
      - { name: tabpfn_hierarchy, optional: true, authors: R² 0.573 }
      - { name: tabicl_hierarchy, optional: true }
      - name: mgm_tabpfn
        authors: &self_supervised R² 0.494 to 0.5259 (all self-supervised)
        params:
          <<: &pretraining { encoder__n_genes: 10000, encoder__max_steps: null, encoder__patience: 15 }
          encoder__options: { network: paper }
      - name: contrastive_tabpfn
        authors: *self_supervised
        params: { <<: *pretraining, encoder__options: { network: paper } }
      - name: vae_tabpfn
        authors: *self_supervised
        params: { <<: *pretraining, encoder__options: { network: paper, sampling_seed: 0 } }
      - name: autoencoder_tabpfn
        authors: *self_supervised
        params: { <<: *pretraining, encoder__options: { network: paper } }
      - { name: bulkformer_tabpfn, optional: true, authors: R² 0.4606 }
      - linear
      - ridge
      - random_forest
      - xgboost
      - { name: mlp, authors: "R² 0.75, MAE 7.13" }

  - name: subgroups
    title: Subgrouping by metadata
    text: >-
      Every sample is predicted, by the global model if its group is small, so the scores are comparable.
      metadata_only reads no gene. tabpfn_by_best is the paper's future work.
    methods:
      - { name: tabpfn, max_rows: draw_size, authors: R² 0.6074 }
      - { name: tabpfn_by_tissue, optional: true, authors: "R² 0.7217 in colon, 0.657 in blood" }
      - { name: tabpfn_by_tissue_sex, optional: true, authors: "R² 0.75, MAE 7.79; R² 0.705 in blood" }
      - { name: tabpfn_by_best, optional: true }
      - metadata_only

  - name: columns
    title: Other ways to fill the 500 columns
    text: Random genes are from the paper's introduction, and the rest from its future work.
    max_rows: draw_size
    methods:
      - tabpfn
      - random_tabpfn
      - linked_tabpfn
      - { name: listed_tabpfn, optional: true }
      - { name: gene_sets_tabpfn, optional: true }
