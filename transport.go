package polite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/polite/polite/internal/crew"
	"github.com/polite/polite/internal/fleet"
	"github.com/polite/polite/internal/lru"
	"github.com/polite/polite/internal/origin"
	"github.com/polite/polite/internal/pace"
	"github.com/polite/polite/internal/robots"
	"github.com/polite/polite/internal/wire"
	"github.com/polite/polite/match"
)

// A Transport is an [http.RoundTripper] that obeys robots.txt.
//
// Rules belong to an origin and an agent; they are fetched when first needed,
// and cached. The pace belongs to a host: its requests queue, first come first
// served, and hosts never wait for each other.
//
// A Transport is safe for concurrent use. Share one across the whole crawler,
// since two know nothing of each other's pace unless they share a [Store].
// It needs no closing.
type Transport struct {
	_ [0]func() // It is not comparable, so that it may gain any field.

	config    *config
	budget    *lru.Budget
	checker   *checker
	scheduler *scheduler
	sender    *sender
	report    *reporter
	retrier   *retrier // nil unless the base was a go-retryablehttp client
}

// NewTransport returns a Transport that sends requests, and fetches robots.txt,
// through base. If base is nil, it is [http.DefaultTransport].
//
// The base should only send. As an exception, it may be the transport of
// go-retryablehttp's StandardClient. Each try and each redirect of that client is
// then checked and paced, and its inner Timeout moves to opts.Timeout, unless that is set.
func NewTransport(base http.RoundTripper, opts Options) *Transport {
	t := &Transport{}
	if retrying, ok := base.(*retryablehttp.RoundTripper); ok {
		var inner *http.Client
		t.retrier, inner = newRetrier(retrying.Client, t)
		base, opts.Timeout = inner.Transport, cmp.Or(opts.Timeout, inner.Timeout)
	}
	if base == nil {
		base = http.DefaultTransport
	}
	c := newConfig(opts)
	t.config, t.budget, t.report = c, lru.NewBudget(c.MaxCacheBytes), &reporter{logger: c.Logger, onEvent: c.OnEvent}
	g, below := gate{hosts: pace.NewHosts(c.pace(), t.budget)}, &wire.Base{RoundTripper: base}
	if c.Store != nil {
		g.fleet = fleet.New(fleetStore{c.Store}, c.Logger)
	}
	t.checker = &checker{config: c, cache: newRobotsCache(t.budget, c.MaxCacheBytes), room: robots.NewRoom(), base: below, gate: g, report: t.report}
	t.scheduler = &scheduler{hosts: g.hosts, fleet: g.fleet, checker: t.checker, report: t.report}
	t.sender = &sender{config: c, base: below, checker: t.checker, scheduler: t.scheduler, gate: g, report: t.report}
	return t
}

// Wrap returns a copy of c, or a new client if c is nil, that goes through a
// new [Transport]. A client's Timeout would count time in the queue, so it
// moves to opts.Timeout, unless that is set.
func Wrap(c *http.Client, opts Options) *http.Client {
	var wrapped http.Client
	if c != nil {
		wrapped = *c
	}
	if opts.Timeout == 0 {
		opts.Timeout = wrapped.Timeout
	}
	wrapped.Transport, wrapped.Timeout = NewTransport(wrapped.Transport, opts), 0
	return &wrapped
}

// RoundTrip sends req when its site's rules allow it, or returns a
// [*DisallowedError], an [*UnreachableError] or a [*ThrottledError]. For a request
// that has uses, it may also return a [*ReservedError], before or after sending it.
// It adds no retries of its own, and doesn't change req or the response.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.retrier != nil && req.URL != nil {
		return t.retrier.RoundTrip(req)
	}
	return t.roundTrip(req)
}

func (t *Transport) roundTrip(req *http.Request) (*http.Response, error) {
	v := visit{now: t.scheduler.hosts.Now(), member: crew.From(req.Context())}
	v.member.Release() // It may hold a worker from the hop before.
	defer t.checker.cache.unwatch(&v)
	resp, err := t.get(&v, req)
	if resp == nil || !v.purpose.needsTerms() {
		return resp, err
	}
	return inspect(t.config, t.report, &v, resp)
}

// get takes req through the checks and the queue, to the base.
func (t *Transport) get(v *visit, req *http.Request) (*http.Response, error) {
	if t.config.skips(req) {
		return t.sender.skipped(v, req)
	}
	if err := t.config.identify(v, req); err != nil {
		return nil, t.report.refuse(req, v, err)
	}
	if v.isForRobots {
		return t.sender.ownRobots(v)
	}
	if err := t.checker.check(v); err != nil {
		return nil, t.report.refuse(req, v, err)
	}
	var u turn
	if err := t.scheduler.wait(v, &u); err != nil {
		return nil, t.report.refuse(req, v, err)
	}
	return t.sender.page(v, &u)
}

// Check returns nil if robots.txt allows url, and otherwise the error that a
// request for it would get. It takes no turn. Since it has no request to take
// an agent from, it needs [Options.UserAgent] or [Options.Agents].
func (t *Transport) Check(ctx context.Context, url string) error {
	req, err := t.question(ctx, url)
	if err != nil || t.config.skips(req) {
		return err
	}
	v := visit{now: time.Now()}
	if err := t.config.identify(&v, req); err != nil || v.isForRobots {
		return err
	}
	defer t.checker.cache.unwatch(&v)
	defer v.awaitReport(time.Time{})
	return t.checker.check(&v)
}

// Policy returns what the robots.txt of url's origin says to this crawler, with
// its sitemaps made absolute. Like Check, it takes no turn and needs an agent.
func (t *Transport) Policy(ctx context.Context, url string) (*match.Policy, error) {
	req, err := t.question(ctx, url)
	if err != nil {
		return nil, err
	}
	v := visit{now: time.Now()}
	if err := t.config.identify(&v, req); err != nil {
		return nil, err
	}
	defer t.checker.cache.unwatch(&v)
	defer v.awaitReport(time.Time{})
	if err := t.checker.findRules(&v); err != nil {
		return nil, err
	}
	return v.rules.policy, nil
}

// question returns the request that Check or Policy is asked about.
func (t *Transport) question(ctx context.Context, url string) (*http.Request, error) {
	if t.config.UserAgent == "" && len(t.config.Agents) == 0 {
		return nil, errors.New("polite: Check and Policy have no request to take an agent from; set Options.UserAgent or Options.Agents")
	}
	u, err := origin.Parse(url)
	if err != nil {
		return nil, fmt.Errorf("polite: %w", err)
	}
	if u.Opaque != "" { // example.com:8080/page would pass for another scheme, which is always allowed
		return nil, errNoHost(u)
	}
	return (&http.Request{Method: http.MethodGet, URL: u, Host: u.Host, Header: http.Header{}}).WithContext(ctx), nil
}

// Stats says what t has done and whom it is waiting for. It looks at every host
// that t remembers, so call it once in a while, not for each request.
func (t *Transport) Stats() Stats {
	c := &t.report.counters
	s := Stats{
		Waited: c.waited.Load(), Pauses: c.pauses.Load(), Fetches: c.fetches.Load(), FailedFetches: c.failedFetches.Load(),
		Disallowed: c.disallowed.Load(), Unreachable: c.unreachable.Load(), Throttled: c.throttled.Load(),
		CacheBytes: t.budget.Used(), Fetching: t.checker.cache.fetching(),
	}
	for i := range c.sent {
		s.Sent += c.sent[i].Load()
	}
	for key, h := range t.scheduler.hosts.Busy(time.Now()) {
		s.Hosts = append(s.Hosts, HostStats{key, h.Queued, h.InFlight, h.Interval, h.NextTurn, Reason(h.Reason)})
	}
	slices.SortFunc(s.Hosts, func(a, b HostStats) int { return strings.Compare(a.Host, b.Host) })
	return s
}

// CloseIdleConnections calls the base transport's method of that name, if it has one.
func (t *Transport) CloseIdleConnections() {
	if base, ok := t.sender.base.RoundTripper.(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}

type noWaitKey struct{}

// NoWait returns a context whose requests take a turn now, or fail at once with
// a [ThrottledError] and take nothing. They still wait for a fetch of
// robots.txt, and the later hops of a redirect still wait for their turns.
func NoWait(ctx context.Context) context.Context {
	return context.WithValue(ctx, noWaitKey{}, true)
}
