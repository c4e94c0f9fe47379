# The paper's protocol, written out as a parameter file to copy and change: bbias run -f data/paper_protocol.yml
strategies: [RND, MU, DA, WDA, VR]
rounds: 20
n_batches: 50
k: 5
votes: 5
pilot_batches: 1000
n_seeds: 5
n_jobs: 2
