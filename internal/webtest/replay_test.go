package webtest

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/polite/polite"
)

func TestTimeoutCoversTheSendsTogether(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = sequence(after(3*sec, hangUp), after(3*sec, status(200)))
		w.crawler(polite.Options{MinDelay: time.Minute, Timeout: 5 * sec}).want("/", context.DeadlineExceeded)
		w.wantNow(62 * sec)
	})
}

func post(ctx context.Context, body io.Reader) *http.Request {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://a.test/form", body)
	return req
}

// pauseDuringADial starts a request whose 429 comes at 2 s, while the next request is dialing until 4 s.
func pauseDuringADial(w *web, then http.HandlerFunc) *crawler {
	w.dialsTake(0, 0, 3*sec, 0)
	w.page = sequence(after(2*sec, status(429, "Retry-After: 100")), then)
	return w.crawler(polite.Options{MinDelay: sec}).queue(1)
}

func TestBodyIsSentAgainAfterAPauseDuringTheDial(t *testing.T) {
	inFakeTime(t, func(w *web) {
		var got []byte
		c := pauseDuringADial(w, func(_ http.ResponseWriter, r *http.Request) { got, _ = io.ReadAll(r.Body) })
		if err := do(c.Client, post(w.Context(), strings.NewReader("a=1"))); err != nil || string(got) != "a=1" {
			w.Errorf("got %v, and the server %q", err, got)
		}
		w.wantPagesAt(0, 102)
	})
}

func TestBodyThatCannotBeSentAgainIsRefused(t *testing.T) {
	inFakeTime(t, func(w *web) {
		c := pauseDuringADial(w, status(200))
		w.wantThrottled(do(c.Client, post(w.Context(), io.MultiReader(strings.NewReader("a=1")))), polite.ReasonPause, 102*sec)
		if w.wantPagesAt(0); c.Stats().Throttled != 1 {
			w.Errorf("got %+v", c.Stats())
		}
	})
}

// Whether a cancelled HTTP/1 request is written is a race, which this base always loses.
func TestConnectionOfAGivenUpTryIsClosed(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.dialsTake(0, 0, 3*sec, 0)
		w.page = sequence(after(2*sec, status(429, "Retry-After: 100")), status(200))
		w.crawlerOn(baseFunc(func(req *http.Request) (*http.Response, error) {
			return w.base.RoundTrip(req.WithContext(context.WithoutCancel(req.Context())))
		}), polite.Options{MinDelay: sec}).queue(2).finish()
		w.wantPagesAt(0, 102)
	})
}

func TestWaitingTryLeavesTheOnlyConnectionToARefresh(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.base.MaxConnsPerHost = 1
		w.dialsTake(0, 0, 0, 3*sec, 0)
		w.page = sequence(after(2*sec, status(429, "Retry-After: 100")), status(200))
		c := w.crawler(polite.Options{MinDelay: sec, CacheTTL: time.Minute})
		c.start(func() { c.want("https://a.test/", nil) })
		c.want("/", nil)
		w.wantFetchesAt(0, 0, 102)
		w.wantPagesAt(0, 102)
	})
}
