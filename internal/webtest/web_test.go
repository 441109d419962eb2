package webtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/polite/polite"
)

const (
	ms  = time.Millisecond
	sec = time.Second
	day = 24 * time.Hour
)

// A web is net/http's own client and server, joined in memory, in fake time.
// It answers for every host, and logs what arrives.
type web struct {
	*testing.T
	base      *http.Transport
	robots    http.HandlerFunc
	page      http.HandlerFunc
	dialDelay func() time.Duration

	epoch    time.Time
	accepted chan net.Conn
	mu       sync.Mutex
	log      []arrival
}

type arrival struct {
	at time.Duration
	*http.Request
}

// inFakeTime runs f, whose clock starts at midnight UTC.
func inFakeTime(t *testing.T, f func(w *web)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &web{T: t, robots: http.NotFound, page: status(200), epoch: time.Now(), accepted: make(chan net.Conn, 4096)}
		w.base = &http.Transport{DialContext: w.dial, DialTLSContext: w.dial}
		server := &http.Server{Handler: w, Protocols: new(http.Protocols)}
		server.Protocols.SetHTTP1(true)
		server.Protocols.SetUnencryptedHTTP2(true)
		go func() { _ = server.Serve(w) }()
		defer func() {
			time.Sleep(2 * time.Hour) // for whatever the test has abandoned
			_ = server.Close()
			w.base.CloseIdleConnections()
		}()
		f(w)
	})
}

func (w *web) dial(context.Context, string, string) (net.Conn, error) {
	if w.dialDelay != nil {
		time.Sleep(w.dialDelay())
	}
	near, far := net.Pipe()
	w.accepted <- far
	return near, nil
}

func (w *web) Accept() (net.Conn, error) {
	if conn, open := <-w.accepted; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (w *web) Addr() net.Addr { return &net.UnixAddr{} }

func (w *web) Close() error {
	close(w.accepted)
	return nil
}

func (w *web) note(r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.log = append(w.log, arrival{w.now(), r.Clone(context.Background())})
}

func (w *web) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	w.note(r)
	if r.URL.Path == "/robots.txt" {
		w.robots(rw, r)
	} else {
		w.page(rw, r)
	}
}

func (w *web) now() time.Duration { return time.Since(w.epoch) }

func (w *web) sleepUntil(at time.Duration) { time.Sleep(at - w.now()) }

func (w *web) arrivals(robots bool) []arrival {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.log), func(a arrival) bool { return (a.URL.Path == "/robots.txt") != robots })
}

func (w *web) pages() []arrival   { return w.arrivals(false) }
func (w *web) fetches() []arrival { return w.arrivals(true) }

func (w *web) pagesOf(host string) []arrival {
	return slices.DeleteFunc(w.pages(), func(a arrival) bool { return a.Host != host })
}

// wantPagesAt and wantFetchesAt take the exact times, in seconds.
func (w *web) wantPagesAt(want ...float64)   { w.Helper(); w.wantAt("pages", w.pages(), want) }
func (w *web) wantFetchesAt(want ...float64) { w.Helper(); w.wantAt("fetches", w.fetches(), want) }

func (w *web) wantAt(what string, arrivals []arrival, want []float64) {
	w.Helper()
	var got []float64
	for _, a := range arrivals {
		got = append(got, a.at.Seconds())
	}
	if fmt.Sprintf("%.9f", got) != fmt.Sprintf("%.9f", want) {
		w.Errorf("%s arrived at %v, want %v", what, got, want)
	}
}

func (w *web) wantNow(want time.Duration) {
	w.Helper()
	if w.now() != want {
		w.Errorf("the time is %v, want %v", w.now(), want)
	}
}

// A crawler is a client on a web.
type crawler struct {
	*http.Client
	*polite.Transport
	w          *web
	background sync.WaitGroup
}

func (w *web) crawler(opts polite.Options) *crawler { return w.crawlerOn(w.base, opts) }

func (w *web) crawlerOn(base http.RoundTripper, opts polite.Options) *crawler {
	t := polite.NewTransport(base, opts)
	return &crawler{Client: &http.Client{Transport: t}, Transport: t, w: w}
}

// request takes a path on a.test, or a whole URL.
func request(ctx context.Context, url string) *http.Request {
	if strings.HasPrefix(url, "/") {
		url = "http://a.test" + url
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		panic(err)
	}
	return req
}

func do(c *http.Client, req *http.Request) error {
	resp, err := c.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

func (c *crawler) get(ctx context.Context, url string) error { return do(c.Client, request(ctx, url)) }

func (c *crawler) want(url string, want error) { c.w.Helper(); c.wantIn(c.w.Context(), url, want) }

func (c *crawler) wantIn(ctx context.Context, url string, want error) {
	c.w.Helper()
	if err := c.get(ctx, url); !errors.Is(err, want) {
		c.w.Errorf("%s: got %v, want %v", url, err, want)
	}
}

// start runs f in the background until it blocks.
func (c *crawler) start(f func()) {
	c.background.Go(f)
	synctest.Wait()
}

// queue starts n requests that must succeed, in order.
func (c *crawler) queue(n int) *crawler {
	for i := range n {
		c.start(func() { c.want(fmt.Sprint("/", i), nil) })
	}
	return c
}

func (c *crawler) finish() { c.background.Wait() }

// wantThrottled checks an error's reason, and its RetryAt as a time on the web's clock.
func (w *web) wantThrottled(err error, reason polite.Reason, retryAt time.Duration) {
	w.Helper()
	e, ok := errors.AsType[*polite.ThrottledError](err)
	if !ok || e.Reason != reason || e.RetryAt.Sub(w.epoch) != retryAt {
		w.Errorf("got %v (%#v), want a ThrottledError for %s until %v", err, e, reason, retryAt)
	}
}

func (w *web) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(w.Context(), d)
	w.Cleanup(cancel)
	return ctx
}

// status answers with a code, and headers written as "Name: value".
func status(code int, headers ...string) http.HandlerFunc { return reply(code, "", headers...) }

func reply(code int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Add(name, value)
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

// forAll answers with a robots.txt of one group, for every agent.
func forAll(lines string, headers ...string) http.HandlerFunc {
	return reply(200, "User-agent: *\n"+lines+"\n", headers...)
}

func after(d time.Duration, h http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(d)
		h(w, r)
	}
}

// drip answers at once, and takes d over the body.
func drip(d time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).Flush()
		time.Sleep(d)
		_, _ = io.WriteString(w, "done")
	}
}

// sequence repeats its last handler.
func sequence(handlers ...http.HandlerFunc) http.HandlerFunc {
	var calls atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(calls.Add(1)), len(handlers))-1](w, r)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

type baseFunc func(*http.Request) (*http.Response, error)

func (f baseFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// withoutHooks is a base that fires no trace hooks.
func (w *web) withoutHooks() http.RoundTripper {
	return baseFunc(func(req *http.Request) (*http.Response, error) {
		return w.base.RoundTrip(req.WithContext(context.Background()))
	})
}
