package pace

import "time"

// load counts the requests that one host is serving. The host's lock guards it.
type load struct {
	inFlight int // they have a turn, and no headers yet
	robots   int // so many of those are for robots.txt
	unlisted int // and so many of these are our own fetches
	open     downloads
	quotas   quotas
}

func (l *load) add(kind Purpose, n int) {
	if l.inFlight += n; kind != ForPage {
		l.robots += n
	}
	if kind == ForRefresh {
		l.unlisted += n
	}
}

// isFull reports whether no further request may await its headers, if so many
// places are spoken for. If time alone could change that, it also says when.
func (l *load) isFull(config *Config, reserved int, now time.Time) (full bool, until time.Time) {
	if l.inFlight+reserved >= config.MaxInFlight {
		return true, time.Time{}
	}
	return l.quotas.isFull(l.inFlight+reserved, now)
}

// isFullForPages is like isFull, and also counts the open bodies.
func (l *load) isFullForPages(hs *Hosts, reserved int, now time.Time) (full bool, until time.Time) {
	room := hs.config.MaxDownloads - (l.inFlight - l.robots)
	if full, until = l.isFull(&hs.config, reserved, now); full || len(l.open) < room {
		return full, until
	}
	if untilIdle := l.open.sweep(hs.clock(), nil); len(l.open) > 0 {
		until = time.Now().Add(untilIdle)
	}
	return len(l.open) >= room, until
}

// isIdle reports whether there is nothing to remember: nothing is open, and no burst could exceed a quota.
func (l *load) isIdle(hs *Hosts, now time.Time) bool {
	l.open.sweep(hs.clock(), nil)
	_, rationedUntil := l.quotas.isFull(hs.config.MaxInFlight-1, now)
	return l.inFlight+len(l.open) == 0 && rationedUntil.IsZero()
}
