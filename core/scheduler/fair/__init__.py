"""The FairScheduler. Like Hadoop's, it has no partitions and refuses a change of priority.

Demand and shares are those of the last update, every 500 ms, so an ask can go unseen that long. An update is an event
only if it could change something. Only a starved application reserves. A victim of preemption is killed
`waitTimeBeforeKill` later, even if the need has passed. Every 10 s, empty queues that the file lacks are removed.
"""
