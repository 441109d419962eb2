package sitemap

import (
	"crypto/sha256"
	"net/url"
	"slices"

	"github.com/polite/polite/internal/origin"
)

// An agenda knows which files a walk has still to fetch, and which it has met.
// It hands them out in the order of the indexes, depth first.
type agenda struct {
	waiting      []waitingFile // the next one last
	added        []waitingFile // since the last call of next, in their order
	waitingBytes int

	fetched map[fileKey]bool // false for a file that is waiting
	count   int              // of all that were ever added
	isFull  bool
}

type waitingFile struct {
	url   string
	key   fileKey
	depth int // the number of indexes above it
}

// A fileKey is a hash of a file's URL, the same for its different spellings.
type fileKey [16]byte

func keyOf(u *url.URL) fileKey {
	u = u.ResolveReference(u) // removes dot segments
	sum := sha256.Sum256([]byte(originOf(u) + u.RequestURI()))
	return fileKey(sum[:16])
}

func originOf(u *url.URL) string { return u.Scheme + "://" + origin.Host(u.Scheme, u.Host) }

func newAgenda() *agenda { return &agenda{fetched: map[fileKey]bool{}} }

// add notes a file, unless it has been met before or is past a limit.
// The limit on the number of files is reported only once.
func (a *agenda) add(raw string, depth int) error {
	if a.isFull {
		return nil
	}
	u, err := parseHTTP(raw)
	if err != nil {
		return err
	}
	key := keyOf(u)
	switch _, met := a.fetched[key]; {
	case met:
		return nil
	case depth > maxDepth:
		return errTooDeep
	case len(raw) > maxBaseBytes:
		return errURLTooLong
	case a.count == maxFiles:
		a.isFull = true
		return errTooManyFiles
	case a.waitingBytes+len(raw) > maxWaitingBytes:
		return errTooMuchWaiting
	}
	a.added = append(a.added, waitingFile{raw, key, depth})
	a.fetched[key] = false
	a.count++
	a.waitingBytes += len(raw)
	return nil
}

// next returns the file to fetch now, if any is left.
func (a *agenda) next() (waitingFile, bool) {
	slices.Reverse(a.added)
	a.waiting, a.added = append(a.waiting, a.added...), nil
	for len(a.waiting) > 0 {
		last := len(a.waiting) - 1
		file := a.waiting[last]
		a.waiting = slices.Delete(a.waiting, last, last+1)
		a.waitingBytes -= len(file.url)
		if a.claim(file.key) { // a redirect may have led to it meanwhile
			return file, true
		}
	}
	return waitingFile{}, false
}

// claim marks a file as fetched, and reports whether it wasn't before.
func (a *agenda) claim(key fileKey) bool {
	isNew := !a.fetched[key]
	a.fetched[key] = true
	return isNew
}
