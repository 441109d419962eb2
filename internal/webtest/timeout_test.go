package webtest

import (
	"context"
	"errors"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/polite/polite"
)

func TestTimeoutStartsWithTheTurnAndCoversTheBody(t *testing.T) {
	stalledBody := func(w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).Flush()
		time.Sleep(time.Hour)
	}
	for _, page := range []http.HandlerFunc{after(time.Hour, status(200)), stalledBody} {
		inFakeTime(t, func(w *web) {
			w.page = sequence(status(200), page)
			c := w.crawler(polite.Options{MinDelay: time.Minute, Timeout: 2 * sec, Skip: func(r *http.Request) bool { return r.URL.Path == "/skip" }})
			c.want("/", nil)
			for _, path := range []string{"/", "/skip"} {
				err := c.get(w.Context(), path)
				if timeout, ok := errors.AsType[net.Error](err); !ok || !timeout.Timeout() || !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, polite.ErrThrottled) {
					w.Errorf("%s: got %v, want a plain time-out", path, err)
				}
			}
			w.wantNow(64 * sec)
		})
	}
}
