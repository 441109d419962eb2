package pace

import (
	"cmp"
	"math"
	"sync"
	"time"

	"github.com/polite/polite/match"
)

// Stripes is the number of values of [Turn.Stripe].
const Stripes = 32

// A host is one queue and its pace. Only its methods take its lock.
type host struct {
	*Hosts
	hash uint64 // of its key

	mu      sync.Mutex // guards the fields below, and this host's waiters and turns
	evicted bool
	sends   uint64 // turns so far
	queue   queue  // of pages
	robots  queue  // of requests for robots.txt
	load    load
	gaps    gaps
	pauses  pauses
}

func newHost(hs *Hosts, hash uint64) *host {
	return &host{Hosts: hs, hash: hash, gaps: gaps{lastSend: hs.departed.lastSend(hash), latencyFactor: hs.config.LatencyFactor}}
}

// Evict implements [lru.Value].
func (h *host) Evict(now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.evicted = !h.isBusy(now) && h.robots.len() == 0 && h.load.isIdle(h.Hosts, now); h.evicted {
		h.departed.add(h.hash, h.gaps.lastSend)
	}
	return h.evicted
}

func (h *host) tryTake(t *Turn, r *Rules, now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.evicted || h.queue.len() > 0 || h.isBlocked(now) {
		return false
	}
	// Most hosts ask for nothing, and need no working out.
	if r.paced || r.visits || h.gaps.owed > 0 || now.Before(h.pauses.until) {
		now = time.Now() // The caller's may be from [Hosts.Now].
		if _, why := h.opening(r, h.gaps.own(r), now); why != "" {
			return false
		}
	}
	h.grant(t, ForPage, r, now)
	return true
}

// join queues w or refuses it. It reports false if h has been evicted.
func (h *host) join(w *Waiter, now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.evicted {
		return false
	}
	w.host = h
	if w.Purpose != ForPage {
		h.robots.pushBack(w, 0)
		return true
	}
	if w.Again {
		h.queue.pushFront(w)
		return true
	}
	f := h.forecast(w.Rules, h.queue.len() > 0, h.queue.backlog, now)
	if f.Reason != "" && (f.At.After(now) || !h.isQueueMoving(now)) {
		w.refusal = w.Judge(f, now)
	}
	if w.refusal == nil {
		h.queue.pushBack(w, h.gaps.length(w.Rules, f.At))
	}
	return true
}

func (h *host) poll(w *Waiter, t *Turn, now time.Time) (a Answer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if w.Purpose == ForPage {
		a = h.reviewPage(w, now)
	} else {
		a = h.reviewRobots(w, now)
	}
	switch {
	case a != Answer{}:
		w.returnPlaces()
	case !w.seekWorker():
		h.queue.wakeHead() // An outsider may pass.
		a = w.waitForRoom(false, time.Time{}, now)
		a.ForPlace = true
	case !w.seekPlace():
		a = w.waitForRoom(!h.total.places.HasBrief(), time.Time{}, now)
		a.ForPlace = true
	case t != nil:
		h.grant(t, w.Purpose, w.Rules, now)
		t.place, t.worker, w.place, w.worker = w.place, w.worker, nil, nil
		h.remove(w)
	}
	if a.Reason != "" && a.Refusal == nil && h.queue.hasty > 0 && h.queue.head() == w {
		h.rejudgeAll(now) // Those under NoWait joined while the queue was moving.
	}
	return a
}

func (h *host) yield(w *Waiter) {
	h.mu.Lock()
	defer h.mu.Unlock()
	w.returnPlaces()
}

func (h *host) forecastForNewcomer(r *Rules, now time.Time) Forecast {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.forecast(r, true, h.queue.backlog, now)
}

func (h *host) leave(w *Waiter) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.remove(w)
	w.returnPlaces()
}

func (h *host) adopt(w *Waiter, fresh *Rules) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if w.Rules != fresh {
		h.replaceRules(fresh)
	}
}

func (h *host) revise(fresh *Rules) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.replaceRules(fresh)
}

func (h *host) gapOf(w *Waiter, now time.Time) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.gaps.length(w.Rules, now)
}

func (h *host) deferTo(w *Waiter, d Delay, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	w.askAt = now.Add(max(d.Retry, time.Millisecond))
	if d.Shut > d.Gap { // It is longer than ours, so it is another origin's.
		h.gaps.owe(d.Shut, now)
		h.rejudge(now.Add(d.Shut), now)
	} else if d.Shut > 0 {
		h.gaps.start(w.Rules, now.Add(min(d.Shut, d.Retry)-d.Gap))
	}
	h.pause(d.Paused, now)
}

func (h *host) refuseAll(refusal *Refusal) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for w := range h.queue.all() {
		h.queue.refuse(w, refusal)
	}
}

// adoptPause reports false if h has been evicted.
func (h *host) adoptPause(length time.Duration) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pause(length, time.Now())
	return !h.evicted
}

func (h *host) paused(now time.Time) Forecast {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.pauses.forecast(&h.config, now)
}

func (h *host) wrote(t *Turn) (gap time.Duration, started bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t.sentAt = time.Now(); t.holding {
		t.rules = h.gaps.held // They may have been revised during the dial.
	}
	h.gaps.start(t.rules, t.sentAt)
	if h.config.DelayFromResponse {
		return 0, false
	}
	h.letGo(t)
	return h.gaps.interval, true
}

func (h *host) isStale(r *Rules) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	return now.Before(h.pauses.until) || r.nextVisit(now).After(now) || now.Sub(h.gaps.lastSend) < r.interval(now)
}

func (h *host) end(t *Turn, o *Outcome, body *Download) (pause, gap time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t.ended {
		return 0, 0
	}
	t.ended = true
	if h.load.add(t.purpose, -1); body == nil {
		t.place.Return()
	} else {
		body.host, body.place, body.isPage = h, t.place, t.purpose == ForPage
		body.state.Store(h.clock())
		h.startCounting(body)
	}
	if pause = o.RetryAfter; t.purpose == ForPage {
		pause, gap = h.learn(t, o)
	}
	if h.letGo(t); pause > 0 {
		h.pause(pause, time.Now())
	}
	h.robots.wakeHead()
	return pause, gap
}

func (h *host) count(d *Download) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.startCounting(d)
}

func (h *host) uncount(d *Download) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.load.open.remove(&d.inHost); h.total != nil {
		h.total.uncount(d)
	}
	h.queue.wakeHead()
}

func (h *host) stats(now time.Time) (s Stats, busy bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.isBusy(now) {
		return s, false
	}
	s = Stats{Queued: h.queue.len(), InFlight: h.load.inFlight - h.load.unlisted, Interval: h.gaps.interval}
	// With an empty queue, the forecast is for a request like the last.
	next := &Rules{policy: &match.Policy{}, floor: h.gaps.interval, id: h.gaps.lastID}
	var askAt time.Time
	if w := h.queue.front(); w != nil {
		next, askAt, s.Interval = w.Rules, w.askAt, h.gaps.length(w.Rules, now)
	}
	f := h.forecast(next, false, 0, now).notBefore(askAt)
	s.NextTurn, s.Reason = f.At, f.Reason
	if h.queue.isWaitingForAPlace() {
		s.Reason = cmp.Or(s.Reason, ReasonMaxInFlight)
	}
	return s, true
}

// The methods below are called with the lock held.

func (h *host) isBusy(now time.Time) bool {
	return h.queue.len() > 0 || h.load.inFlight > h.load.unlisted || now.Before(h.pauses.until) || h.gaps.isResting(now)
}

// isFull reports whether so many requests are out that no page may join them. It keeps
// room for those that wait for robots.txt. If time alone could free it, it also says when.
func (h *host) isFull(now time.Time) (full bool, until time.Time) {
	return h.load.isFullForPages(h.Hosts, h.robots.len(), now)
}

// isQueueMoving reports whether there is room for all in the queue and one more.
// They then wait for nothing but their round trips to a Store, as even NoWait must.
func (h *host) isQueueMoving(now time.Time) bool {
	head := h.queue.head()
	return h.queue.len() > 0 && (head == nil || head.askAt.IsZero() && !head.lacksPlace()) && !h.isBlocked(now) &&
		h.load.inFlight+h.queue.len() < h.config.MaxInFlight
}

// isBlocked reports whether the next turn depends on a request that is out.
func (h *host) isBlocked(now time.Time) bool {
	full, _ := h.isFull(now)
	return full || h.gaps.held != nil
}

// opening returns the first moment at which time alone lets a request go, with
// at least floor since the last. The reason is empty if that is now.
func (h *host) opening(r *Rules, floor time.Duration, now time.Time) (time.Time, Reason) {
	if !now.Before(h.pauses.until) {
		return h.gaps.opening(r, floor, now, now)
	}
	at, why := h.gaps.opening(r, floor, h.pauses.until, now)
	return at, cmp.Or(why, ReasonPause)
}

// forecast is for a request that has others before it, if queued is true, whose gaps add up to ahead.
func (h *host) forecast(r *Rules, queued bool, ahead float64, now time.Time) Forecast {
	var f Forecast
	f.At, f.Reason = h.opening(r, h.gaps.own(r), now)
	if f.Reason != "" && f.At.Sub(now) > h.config.MaxPause {
		// MaxPause limits what the site asks for, so look again without our own floor.
		if at, why := h.opening(r, 0, now); at.Sub(now) > h.config.MaxPause {
			f.Reason, f.PastMaxPause = why, true
		}
	}
	if ahead > 0 {
		f.At = r.nextVisit(f.At.Add(time.Duration(min(ahead, float64(Forever)))))
	}
	f.IsDown = now.Before(h.pauses.downUntil)
	switch full, _ := h.isFull(now); {
	case f.Reason != "":
	case full || queued && h.queue.isWaitingForAPlace():
		f.Reason = ReasonMaxInFlight
	case queued || h.gaps.held != nil:
		f.Reason = ReasonDelay
	}
	return f
}

// reviewPage returns what keeps this host from letting w go, or the zero Answer.
func (h *host) reviewPage(w *Waiter, now time.Time) Answer {
	if w.refusal != nil {
		return Answer{Refusal: w.refusal}
	}
	isHead, ahead := h.queue.isHead(w), 0.0
	if !isHead {
		ahead = h.queue.backlog - w.gap // where it would stand if it came back
	}
	f := h.forecast(w.Rules, !isHead, ahead, now).notBefore(w.askAt)
	switch tooLate := w.IsTooLate(now); {
	case tooLate && (w.isParked || w.lacksPlace()):
		f.Reason = cmp.Or(f.Reason, ReasonMaxInFlight)
	case tooLate:
		f.Reason = cmp.Or(f.Reason, ReasonDelay)
	case !isHead:
		return Answer{Reason: f.Reason, WakeAt: w.Deadline}
	case f.Reason == "":
		return Answer{}
	}
	w.refusal = w.Judge(f, now)
	if full, until := h.isFull(now); full || h.gaps.held != nil {
		f.At = earlier(w.Deadline, until)
	}
	return Answer{Refusal: w.refusal, Reason: f.Reason, WakeAt: f.At}
}

func (h *host) reviewRobots(w *Waiter, now time.Time) Answer {
	if f := h.pauses.forecast(&h.config, now); f.Reason != "" {
		return Answer{Refusal: w.Judge(f, now), Reason: f.Reason, WakeAt: f.At}
	}
	if full, until := h.load.isFull(&h.config, 0, now); full || h.robots.head() != w {
		return w.waitForRoom(full && h.load.robots == 0, until, now)
	}
	return Answer{}
}

func (h *host) remove(w *Waiter) {
	if w.Purpose == ForPage {
		h.queue.remove(w)
	} else {
		h.robots.remove(w)
		h.queue.wakeHead() // Room was kept for it.
	}
}

func (h *host) grant(t *Turn, purpose Purpose, r *Rules, now time.Time) {
	h.load.add(purpose, 1)
	h.sends++
	t.host, t.purpose, t.rules, t.sentAt = h, purpose, r, now
	t.nth, t.pauses, t.ended = h.sends, h.pauses.begun, false
	if purpose != ForPage {
		return
	}
	if r.paced {
		h.gaps.interval = h.gaps.length(r, now)
		// A gap of zero may grow: with the response's time, or on another worker whose clock is in a slow window.
		t.holding = h.gaps.interval > 0 || h.config.LatencyFactor > 0 || h.config.Shared
	}
	if t.holding {
		h.gaps.held = r
	} else {
		h.gaps.start(r, now)
	}
}

// learn takes in how a page ended, and returns the pause and the gap that are due.
func (h *host) learn(t *Turn, o *Outcome) (pause, gap time.Duration) {
	if t.rules.paced {
		now := time.Now()
		if h.config.LatencyFactor > 0 && o.Kind != Abandoned && o.Kind != Unsent {
			h.gaps.learnLatency(t.rules, now.Sub(t.sentAt), o.Kind.isAnswer())
		}
		if t.holding && o.Kind != Unsent {
			h.gaps.start(h.gaps.held, now)
			gap = h.gaps.interval
		}
	}
	if o.Kind.isAnswer() {
		h.load.quotas.learn(o.Quotas, t.nth, h.sends)
	}
	return h.pauses.learn(&h.config, o, t.pauses == h.pauses.begun, h.load.inFlight), gap
}

func (h *host) startCounting(d *Download) {
	if d.isPage && h.config.MaxDownloads != math.MaxInt {
		h.load.open.add(d, &d.inHost)
	}
	if h.total != nil {
		h.total.count(d)
	}
}

// letGo ends t's hold on the host, if it has one, and lets the head of the queue look again.
func (h *host) letGo(t *Turn) {
	if t.holding {
		t.holding, h.gaps.held = false, nil
	}
	h.queue.wakeHead()
}

func (h *host) replaceRules(fresh *Rules) {
	h.gaps.revise(fresh)
	for w := range h.queue.all() {
		if w.Rules.id == fresh.id {
			w.Rules = fresh
		}
	}
	h.rejudgeAll(time.Now())
}

func (h *host) pause(length time.Duration, now time.Time) {
	if length > 0 {
		h.pauses.until = later(h.pauses.until, now.Add(length))
		h.rejudge(h.pauses.until, now)
		for w := range h.robots.all() {
			w.signal()
		}
	}
}

// rejudge refuses the waiters that can't wait for a host that has just closed until the given time.
// A host may answer thousands of queued requests with a 429 each, so that must not cost a scan each.
func (h *host) rejudge(closedUntil, now time.Time) {
	if h.queue.isWorthAScan() || closedUntil.Sub(now) > h.config.MaxPause || now.Before(h.pauses.downUntil) {
		h.rejudgeAll(now)
		return
	}
	for w, ahead := h.queue.tightest(); w != nil; w, ahead = h.queue.tightest() {
		if _, refused := h.judge(w, ahead, now); !refused {
			break
		}
	}
	h.queue.wakeHead()
}

func (h *host) rejudgeAll(now time.Time) {
	h.queue.scan(func(w *Waiter, ahead float64) time.Duration {
		if at, refused := h.judge(w, ahead, now); !refused {
			return h.gaps.length(w.Rules, at)
		}
		return 0
	})
	h.queue.wakeHead()
}

// judge puts w out of the queue if it can't wait for its turn, and else returns when that may come.
func (h *host) judge(w *Waiter, ahead float64, now time.Time) (at time.Time, refused bool) {
	f := h.forecast(w.Rules, !h.queue.isHead(w), ahead, now)
	if f.Reason != "" && w.refusal == nil {
		w.refusal = w.Judge(f, now)
	}
	if w.refusal != nil {
		h.queue.refuse(w, w.refusal)
	}
	return f.At, w.refusal != nil
}
