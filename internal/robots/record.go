// Package robots fetches one robots.txt, and keeps the record of its fetches:
// the last good copy, and the failures since.
package robots

import (
	"crypto/tls"
	"errors"
	"time"
)

const (
	// MostBytes is the most of a file that is ever read, which is all that parse.Bytes takes.
	MostBytes = 256 << 20

	maxCopyAge       = 30 * 24 * time.Hour // of a copy that stands in during an outage (RFC 9309 2.3.1.4)
	firstFailureWait = 10 * time.Second
	maxFailureWait   = 10 * time.Minute
)

// A Record is what the fetches of one robots.txt have come to. The zero Record has expired.
type Record struct {
	Copy
	Failure *Failure // nil if the last fetch succeeded
}

// A Copy is the last answer that settled the rules: a file, or a status such as 404.
type Copy struct {
	Status  int       // 0 if there has been none
	Body    []byte    // the caller may drop it once it is compiled
	Fetched time.Time // or last confirmed

	lifetime time.Duration // from the response's headers; 0 if they give none
	validators
}

// validators let a refresh be conditional.
type validators struct {
	etag, lastModified string
	location           string // the URL that they belong to, which a redirect may have led to
}

// A Failure is a run of failed fetches.
type Failure struct {
	Status  int   // of the last one, or 0 if it had no answer
	Err     error // of the last one, or nil if the status says it all
	RetryAt time.Time

	count int
}

// HasCopy reports whether there is a copy that is young enough to stand in during an outage.
func (r *Record) HasCopy(now time.Time) bool {
	return r.Status != 0 && now.Sub(r.Fetched) < maxCopyAge
}

// Expires returns when the next fetch is due, if a copy is used for ttl at most.
func (r *Record) Expires(ttl time.Duration) time.Time {
	if r.Failure != nil {
		if tooOld := r.Fetched.Add(maxCopyAge); r.HasCopy(time.Now()) && tooOld.Before(r.Failure.RetryAt) {
			return tooOld
		}
		return r.Failure.RetryAt
	}
	if r.lifetime > 0 {
		ttl = min(ttl, r.lifetime)
	}
	return r.Fetched.Add(ttl)
}

// failed returns r after one more failure.
func (r *Record) failed(a answer, now time.Time) Record {
	f := &Failure{Status: a.Status, Err: a.err, count: 1}
	if r.Failure != nil {
		f.count += r.Failure.count
	}
	wait := a.retryAfter
	if wait == 0 {
		wait = min(firstFailureWait<<min(f.count-1, 10), maxFailureWait)
	}
	f.RetryAt = now.Add(wait)
	return Record{r.Copy, f}
}

// Size estimates the memory that r points to.
func (r *Record) Size() int {
	size := len(r.etag) + len(r.lastModified) + len(r.location)
	if r.Failure == nil {
		return size
	}
	size += 64
	if err := r.Failure.Err; err != nil {
		size += 256 + 2*len(err.Error())
		if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			for _, cert := range bad.UnverifiedCertificates {
				size += 2048 + 3*len(cert.Raw)
			}
		}
	}
	return size
}
