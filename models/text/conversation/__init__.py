"""From a chat to the question that its last answer is read against."""
