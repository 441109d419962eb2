package polite

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/polite/polite/internal/printable"
	"github.com/polite/polite/match"
)

// A record in a Store is recordMagic and then, in gzip, a line of JSON and the
// file. Gzip's checksum finds damage. Released versions must stay readable; see docs/fleet.md.
const recordMagic = "polite-robots/1\n"

// storedRecord is the line of JSON. Its times are milliseconds from the moment of storing.
type storedRecord struct {
	Status       int    `json:"status,omitempty"`
	Age          int64  `json:"age_ms,omitempty"`
	Lifetime     int64  `json:"lifetime_ms,omitempty"`
	ETag         string `json:"etag,omitempty"`
	LastModified string `json:"last_modified,omitempty"`
	Location     string `json:"location,omitempty"`

	Failures      int    `json:"failures,omitempty"`
	FailureStatus int    `json:"failure_status,omitempty"`
	FailureCause  string `json:"failure_cause,omitempty"`
	Retry         int64  `json:"retry_ms,omitempty"`
}

// loadRecord returns an empty record, which is stale, for a value that is missing or can't be read.
func (t *Transport) loadRecord(key string) (rec record, err error) {
	err = t.callStore(func(ctx context.Context, s Store) error {
		value, age, err := s.Get(ctx, key)
		if err == nil {
			rec = decodeRecord(value, time.Now().Add(-max(age, 0)))
		}
		return err
	})
	if int64(len(rec.body)) > t.opts.MaxRobotsBytes {
		rec.body = withoutCutLine(rec.body[:t.opts.MaxRobotsBytes+1])
	}
	return rec, err
}

// saveRecord ignores a failure, after which other workers only fetch the file again.
func (t *Transport) saveRecord(key string, rec record) {
	now := time.Now()
	var lifetime time.Duration
	if rec.hasCopy(now) {
		lifetime = maxCopyAge - now.Sub(rec.fetched)
	} else {
		rec.goodCopy = goodCopy{}
	}
	if rec.failure != nil { // long enough for the next failure to double the wait
		lifetime = max(lifetime, rec.failure.retryAt.Sub(now)+maxFailureWait)
	}
	value := encodeRecord(rec, now)
	_ = t.callStore(func(ctx context.Context, s Store) error { return s.Set(ctx, key, value, lifetime) })
}

func encodeRecord(rec record, now time.Time) []byte {
	s := storedRecord{
		Status: rec.status, Lifetime: rec.lifetime.Milliseconds(),
		ETag: rec.etag, LastModified: rec.lastModified, Location: rec.location,
	}
	if rec.status != 0 {
		s.Age = now.Sub(rec.fetched).Milliseconds()
	}
	if f := rec.failure; f != nil {
		s.Failures, s.FailureStatus, s.Retry = f.count, f.status, f.retryAt.Sub(now).Milliseconds()
		if f.err != nil {
			s.FailureCause = printable.Short(f.err.Error())
		}
	}
	value := bytes.NewBufferString(recordMagic)
	z := gzip.NewWriter(value)
	_ = json.NewEncoder(z).Encode(s) // writes to memory can't fail
	_, _ = z.Write(rec.body)
	_ = z.Close()
	return value.Bytes()
}

func decodeRecord(value []byte, stored time.Time) record {
	value, known := bytes.CutPrefix(value, []byte(recordMagic))
	if !known {
		return record{}
	}
	z, err := gzip.NewReader(bytes.NewReader(value))
	if err != nil {
		return record{}
	}
	const limit = mostRobotsBytes + 1<<20
	data, err := io.ReadAll(io.LimitReader(z, limit))
	line, body, whole := bytes.Cut(data, []byte("\n"))
	var s storedRecord
	if err != nil || len(data) == limit || !whole || json.Unmarshal(line, &s) != nil {
		return record{}
	}

	var rec record
	if _, temporary := match.ForStatus(s.Status); !temporary {
		rec.goodCopy = goodCopy{
			status: s.Status, body: body, fetched: stored.Add(-milliseconds(s.Age)), lifetime: milliseconds(s.Lifetime),
			validators: validators{s.ETag, s.LastModified, s.Location},
		}
	}
	if s.Failures > 0 {
		rec.failure = &failure{status: s.FailureStatus, count: s.Failures, retryAt: stored.Add(milliseconds(s.Retry))}
		if s.FailureCause != "" {
			rec.failure.err = errors.New(s.FailureCause)
		}
	}
	return rec
}

func milliseconds(n int64) time.Duration {
	return time.Duration(min(max(n, 0), forever.Milliseconds())) * time.Millisecond
}
