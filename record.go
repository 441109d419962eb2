package polite

import (
	"crypto/tls"
	"errors"
	"time"
)

const (
	maxCopyAge       = 30 * day // of a copy that stands in during an outage (RFC 9309 2.3.1.4)
	firstFailureWait = 10 * time.Second
	maxFailureWait   = 10 * time.Minute
)

// A record is what the fetches of one robots.txt have come to.
type record struct {
	goodCopy
	failure *failure // nil if the last fetch succeeded
}

// A goodCopy is the last answer that settled the rules: a file, or a status such as 404.
type goodCopy struct {
	status   int           // 0 if there has been none
	body     []byte        // nil once it has been compiled
	fetched  time.Time     // or last confirmed
	lifetime time.Duration // from the response's headers; 0 if they give none
	validators
}

// validators let a refresh be conditional.
type validators struct {
	etag, lastModified string
	location           string // the URL that they belong to, which a redirect may have led to
}

// A failure is a run of failed fetches.
type failure struct {
	status  int   // of the last
	err     error // likewise
	count   int
	retryAt time.Time
}

func (c *goodCopy) hasCopy(now time.Time) bool {
	return c.status != 0 && now.Sub(c.fetched) < maxCopyAge
}

// expires returns when the next fetch is due.
func (r *record) expires(ttl time.Duration) time.Time {
	if r.failure != nil {
		if tooOld := r.fetched.Add(maxCopyAge); r.hasCopy(time.Now()) && tooOld.Before(r.failure.retryAt) {
			return tooOld
		}
		return r.failure.retryAt
	}
	if r.lifetime > 0 {
		ttl = min(ttl, r.lifetime)
	}
	return r.fetched.Add(ttl)
}

// failed returns r after one more failure.
func (r *record) failed(a answer, now time.Time) record {
	f := &failure{status: a.status, err: a.err, count: 1}
	if r.failure != nil {
		f.count += r.failure.count
	}
	wait := a.retryAfter
	if wait == 0 {
		wait = min(firstFailureWait<<min(f.count-1, 10), maxFailureWait)
	}
	f.retryAt = now.Add(wait)
	return record{r.goodCopy, f}
}

func (f *failure) asError(url string) *UnreachableError {
	return &UnreachableError{URL: url, StatusCode: f.status, RetryAt: f.retryAt, Err: f.err}
}

// size estimates the memory that r points to.
func (r *record) size() int {
	size := len(r.etag) + len(r.lastModified) + len(r.location)
	if r.failure == nil {
		return size
	}
	size += 64
	if err := r.failure.err; err != nil {
		size += 256 + 2*len(err.Error())
		if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			for _, cert := range bad.UnverifiedCertificates {
				size += 2048 + 3*len(cert.Raw)
			}
		}
	}
	return size
}
