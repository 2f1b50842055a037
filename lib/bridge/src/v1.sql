-- Every message that was heard. `entry` goes once it is answered; the row stays, to recognise repeats.
CREATE TABLE messages (channel TEXT, ts TEXT, entry TEXT, PRIMARY KEY (channel, ts)) WITHOUT ROWID;
CREATE INDEX messages_open ON messages (ts) WHERE entry IS NOT NULL;

-- The threads in which the bot is listening.
CREATE TABLE threads (
    channel TEXT,
    ts TEXT,
    persona TEXT,
    first_turn TEXT,
    PRIMARY KEY (channel, ts)
) WITHOUT ROWID;
