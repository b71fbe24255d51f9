"""The texts that a lane writes: `prompts`, commit `messages`, and GitHub's `closing` keywords."""
