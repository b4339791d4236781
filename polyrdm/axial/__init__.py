"""The paper's kind of model: fits to the blocks of the RDMs of straight chains."""
