package pace

import "time"

// departed remembers the last send of the hosts that were evicted most recently.
// A host is evicted once its gaps have run out. But an origin that it has not met
// may share its queue and ask for a longer one. The budget's lock guards it.
type departed struct {
	recent, older map[uint64]time.Time // by a hash of the queue's key
}

const departedPerGeneration = 2048

func (d *departed) add(key uint64, lastSend time.Time) {
	if d.recent == nil || len(d.recent) == departedPerGeneration {
		d.recent, d.older = map[uint64]time.Time{}, d.recent
	}
	d.recent[key] = lastSend
}

// lastSend returns the zero time for a host that is not remembered.
func (d *departed) lastSend(key uint64) time.Time { return later(d.recent[key], d.older[key]) }
