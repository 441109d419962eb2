package robots

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/polite/polite/internal/origin"
)

const (
	maxTries     = 3
	maxRetryWait = 5 * time.Second
)

// A Request says which robots.txt to fetch, and how.
type Request struct {
	URL       *url.URL
	Host      string // for the Host header
	UserAgent string
	Base      http.RoundTripper
	MaxBytes  int64         // of the decoded file
	Timeout   time.Duration // which the context enforces, and errors name

	// BeforeRetry may give up the tries that are left, by returning an error.
	BeforeRetry func(*http.Request) error
}

// A fetcher runs one fetch, with its retries and redirects.
type fetcher struct {
	Request
	validators validators // of the copy that is being refreshed
	asked      time.Time  // when the latest hop was sent
	last       answer     // to the latest try
}

// Fetch asks the site. It returns the record that follows old, and the status of the last answer.
func Fetch(ctx context.Context, req Request, old Record) (rec Record, status int) {
	f := fetcher{Request: req, validators: old.validators}
	a := f.tryUntilAnswered(ctx)
	now := time.Now()
	if a.Status == http.StatusNotModified && old.Status == 0 {
		a.err = errors.New("status 304, though we have no copy")
	}
	switch {
	case a.failed():
		return old.failed(a, now), a.Status
	case a.Status == http.StatusNotModified:
		old.Fetched, old.lifetime = now, cmp.Or(a.lifetime, old.lifetime)
		return Record{Copy: old.Copy}, a.Status
	}
	a.Fetched = now
	return Record{Copy: a.Copy}, a.Status
}

func (f *fetcher) tryUntilAnswered(ctx context.Context) (a answer) {
	// A fetch runs in a goroutine of its own, where a panic would end the process.
	defer func() {
		if p := recover(); p != nil {
			a = answer{err: fmt.Errorf("the base transport panicked: %v", p)}
		}
	}()
	req := &retryablehttp.Request{Request: (&http.Request{
		Method: http.MethodGet, URL: f.URL, Host: f.Host, Header: http.Header{"User-Agent": {f.UserAgent}},
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
	}).WithContext(ctx)}
	client := retryablehttp.Client{
		// The fetcher hides the base's CloseIdleConnections, which retryablehttp calls after every failure.
		HTTPClient:   &http.Client{Transport: f, CheckRedirect: origin.CheckRobotsRedirect},
		RetryMax:     maxTries - 1,
		CheckRetry:   f.checkRetry,
		PrepareRetry: f.BeforeRetry,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		Backoff: func(_, _ time.Duration, try int, _ *http.Response) time.Duration {
			return max(time.Second<<try, f.last.retryAfter)
		},
	}
	_, _ = client.Do(req) //nolint:bodyclose // checkRetry has read and closed each answer
	return f.last
}

// checkRetry reads each answer whole, so that a cut body is retried too.
func (f *fetcher) checkRetry(ctx context.Context, resp *http.Response, err error) (bool, error) {
	if err == nil {
		f.last = readAnswer(ctx, resp, f.asked, f.MaxBytes)
	} else {
		f.last = answer{err: err}
	}
	if a := &f.last; a.err != nil && ctx.Err() != nil {
		a.err = fmt.Errorf("no whole answer within %v: %w", f.Timeout, ctx.Err())
	}
	return f.last.failed() && ctx.Err() == nil && f.last.retryAfter <= maxRetryWait && !isLasting(err), nil
}

// isLasting reports whether err would only happen again.
func isLasting(err error) bool {
	dns, isDNS := errors.AsType[*net.DNSError](err)
	return isDNS && dns.IsNotFound || isA[*tls.CertificateVerificationError](err) ||
		isA[x509.UnknownAuthorityError](err) || isA[x509.HostnameError](err) || isA[x509.CertificateInvalidError](err)
}

func isA[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// RoundTrip sends one hop of the fetch through the base.
func (f *fetcher) RoundTrip(req *http.Request) (*http.Response, error) {
	if v := f.validators; v.location == req.URL.String() {
		req = req.Clone(req.Context())
		if v.etag != "" {
			req.Header.Set("If-None-Match", v.etag)
		}
		if v.lastModified != "" {
			req.Header.Set("If-Modified-Since", v.lastModified)
		}
	}
	f.asked = time.Now()
	resp, err := f.Base.RoundTrip(req)
	if err != nil || resp == nil {
		return nil, err
	}
	resp.Request = req
	if _, err := url.Parse(resp.Header.Get("Location")); err != nil {
		resp.Header.Del("Location") // a redirect that leads nowhere, not a network error
	}
	return resp, nil
}
