"""Labelling campaigns: rounds of batches for real workers, kept in a folder of plain files.

Start reading at `campaign`. The other files each have one job:

    settings, starting               what a campaign asks, and how its folder is first written
    folder, records, pool            safe writes; the stored tables; the items and their features
    rounds, pilot, hold_out          choosing a round; the paired experiment; the check sample
    round_files, label_studio        the ways out to workers
    widget, desk, seats              labelling in the notebook
    results_file, intake, results    reading a file of answers; storing it; deciding which answers count
    state, truth, quality            the labels and the classifier so far, and how good it is
    summary, next_step               all of that in words
"""

from .campaign import Campaign
from .desk import Desk
from .quality import Quality
