package polite_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/polite/polite"
	"github.com/polite/polite/parse"
)

func TestErrors(t *testing.T) {
	at := time.Date(2030, 1, 2, 3, 4, 5, 1, time.UTC)
	for _, try := range []struct {
		err, sentinel error
		message       string
	}{
		{
			&polite.DisallowedError{URL: "http://a.test/x", Agent: "Bot", Rule: parse.Rule{Pattern: "/x\x1b[2J\u009b", Line: 7}}, polite.ErrDisallowed,
			`polite: robots.txt disallows http://a.test/x for agent Bot (line 7, "Disallow: /x\x1b[2J\u009b"); skip this URL`,
		},
		{
			&polite.UnreachableError{URL: "http://a.test/", StatusCode: 502, RetryAt: at}, polite.ErrUnreachable,
			"polite: robots.txt for http://a.test/ is unreachable (status 502); try again at 2030-01-02T03:04:06Z",
		},
		{
			&polite.UnreachableError{URL: "http://a.test/", RetryAt: at, Err: errors.New("bad\nname")}, polite.ErrUnreachable,
			`polite: robots.txt for http://a.test/ is unreachable (bad\nname); try again at 2030-01-02T03:04:06Z`,
		},
		{
			&polite.ThrottledError{URL: "http://a.test/", RetryAt: at, Reason: polite.ReasonVisitTime}, polite.ErrThrottled,
			"polite: http://a.test/ would have to wait for the site's Visit-time; try again at 2030-01-02T03:04:06Z",
		},
	} {
		if try.err.Error() != try.message {
			t.Errorf("got  %s\nwant %s", try.err, try.message)
		}
		wrapped := fmt.Errorf("wrapped: %w", try.err)
		for _, sentinel := range []error{polite.ErrDisallowed, polite.ErrUnreachable, polite.ErrThrottled, context.DeadlineExceeded} {
			if errors.Is(wrapped, sentinel) != errors.Is(try.sentinel, sentinel) {
				t.Errorf("%v is wrong about %v", try.err, sentinel)
			}
		}
		if got, later := polite.RetryAt(wrapped); later == errors.Is(wrapped, polite.ErrDisallowed) || later && !got.Equal(at) {
			t.Errorf("RetryAt(%v) = %v, %v", try.err, got, later)
		}
		if retry, _ := polite.CheckRetry(t.Context(), nil, wrapped); retry {
			t.Errorf("CheckRetry retries %v", try.err)
		}
	}
	network, _ := polite.CheckRetry(t.Context(), nil, io.ErrUnexpectedEOF)
	server, _ := polite.CheckRetry(t.Context(), &http.Response{StatusCode: 502}, nil)
	if !network || !server {
		t.Error("CheckRetry doesn't retry what retryablehttp would")
	}
}
