-- The version of the rules that gave a conversation's findings. 0 stands for every release before this format.
ALTER TABLE stored_conversations ADD COLUMN IF NOT EXISTS rules UInt32 DEFAULT 0;
