package polite

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/polite/polite/internal/coding"
	"github.com/polite/polite/match"
)

const (
	minLifetime       = 10 * time.Minute
	maxRetryAfter     = day
	maxValidatorBytes = 2048
)

// readAnswer reads and closes a response to a fetch of robots.txt.
func readAnswer(ctx context.Context, resp *http.Response, limit int64) answer {
	body := resp.Body
	resp.Body = http.NoBody // or retryablehttp would drain it
	defer body.Close()
	defer context.AfterFunc(ctx, func() { _ = body.Close() })() // not every base's body heeds the context

	now := time.Now()
	a := answer{goodCopy: goodCopy{status: resp.StatusCode, lifetime: lifetime(resp.Header, now)}}
	switch implied, temporary := match.ForStatus(a.status); {
	case temporary:
		a.retryAfter = retryAfter(resp.Header, now)
	case implied == nil:
		if a.body, a.err = readBody(body, resp.Header, limit); a.err != nil {
			a.err = fmt.Errorf("reading the body: %w", a.err)
		}
		v := validators{resp.Header.Get("ETag"), resp.Header.Get("Last-Modified"), resp.Request.URL.String()}
		if size := len(v.etag) + len(v.lastModified); size > 0 && size+len(v.location) <= maxValidatorBytes {
			a.validators = v
		}
	default:
		drain(body)
	}
	return a
}

// drain reads a short error page, so that the first real page can reuse the connection.
func drain(body io.ReadCloser) {
	defer time.AfterFunc(100*time.Millisecond, func() { _ = body.Close() }).Stop()
	_, _ = io.CopyN(io.Discard, body, 64<<10)
}

// readBody returns at most limit decoded bytes, and never nil without an error.
func readBody(body io.Reader, header http.Header, limit int64) ([]byte, error) {
	body, err := coding.Decode(body, header)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if int64(len(data)) > limit {
		data = withoutCutLine(data)
	}
	return data, err
}

// withoutCutLine drops the last line, since a rule cut short would cover more than it should.
func withoutCutLine(data []byte) []byte {
	lf, cr := "\n", "\r"
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		lf, cr = "\n\x00", "\r\x00"
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		lf, cr = "\x00\n", "\x00\r"
	}
	unit := len(lf)
	end := len(data) - len(data)%unit
	for end > 0 && string(data[end-unit:end]) != lf && string(data[end-unit:end]) != cr {
		end -= unit
	}
	return data[:end]
}

// lifetime returns how long the headers let a copy be used, or 0 if they don't say.
func lifetime(header http.Header, now time.Time) time.Duration {
	life, said := forever, false
	for directive := range strings.SplitSeq(strings.Join(header.Values("Cache-Control"), ","), ",") {
		name, value, _ := strings.Cut(strings.ToLower(strings.TrimSpace(directive)), "=")
		if name == "max-age" || (name == "no-cache" || name == "no-store") && value == "" {
			maxAge, _ := seconds(strings.Trim(value, `"`))
			age, _ := seconds(header.Get("Age"))
			life, said = min(life, maxAge-age), true
		}
	}
	if expires := header.Get("Expires"); !said && expires != "" {
		life, said = until(expires, header, now), true // junk means expired (RFC 9111 5.3)
	}
	if !said {
		return 0
	}
	return max(life, minLifetime)
}

// retryAfter returns the wait that a response asks for, or 0.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := strings.TrimSpace(header.Get("Retry-After"))
	wait, ok := seconds(value)
	if !ok {
		wait = until(value, header, now)
	}
	return min(max(wait, 0), maxRetryAfter)
}

func seconds(s string) (time.Duration, bool) {
	if s == "" || strings.Trim(s, "0123456789") != "" {
		return 0, false
	}
	n, _ := strconv.ParseInt(s, 10, 32) // saturates
	return time.Duration(n) * time.Second, true
}

// until returns the time left until an HTTP date, or 0 for junk. It goes by
// the server's clock if that is clearly off, and else by ours, which is finer.
func until(date string, header http.Header, now time.Time) time.Duration {
	at, err := http.ParseTime(date)
	if err != nil {
		return 0
	}
	if theirs, err := http.ParseTime(header.Get("Date")); err == nil && theirs.Sub(now).Abs() > 2*time.Second {
		now = theirs
	}
	return at.Sub(now)
}
