package robots

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/polite/polite/internal/coding"
	"github.com/polite/polite/internal/header"
	"github.com/polite/polite/match"
)

const maxValidatorBytes = 2048

// An answer is the outcome of one try.
type answer struct {
	Copy
	retryAfter time.Duration
	err        error
}

func (a *answer) failed() bool {
	_, temporary := match.ForStatus(a.Status)
	return temporary || a.err != nil
}

// readAnswer reads and closes a response to a fetch of robots.txt.
func readAnswer(ctx context.Context, resp *http.Response, asked time.Time, limit int64) answer {
	body := resp.Body
	resp.Body = http.NoBody // or retryablehttp would drain it
	defer body.Close()
	defer context.AfterFunc(ctx, func() { _ = body.Close() })() // not every base's body heeds the context

	a := answer{Copy: Copy{Status: resp.StatusCode, lifetime: header.Lifetime(resp.Header, asked)}}
	switch implied, temporary := match.ForStatus(a.Status); {
	case temporary:
		a.retryAfter = header.RetryAfter(resp.Header)
	case implied == nil:
		if a.Body, a.err = readBody(body, resp.Header, limit); a.err != nil {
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
