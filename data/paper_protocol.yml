# The paper's full protocol on the simulated example: bbias run -f data/paper_protocol.yml
# In the simulated world like the paper's: bbias run 04 -f data/paper_protocol.yml -p example_world paper
strategies: [RND, MU, DA, WDA, VR]
rounds: 20
n_batches: 50
k: 5
votes: 5
pilot_batches: 1000
n_seeds: 5
n_jobs: 2
