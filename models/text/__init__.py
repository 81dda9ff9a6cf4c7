"""Replies and chats as sentences, questions and documents. Free of torch."""
