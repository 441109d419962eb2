package polite

import (
	"crypto/sha256"
	"hash/maphash"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/polite/polite/internal/origin"
	"github.com/polite/polite/internal/pace"
	"github.com/polite/polite/internal/robots"
	"github.com/polite/polite/match"
	"github.com/polite/polite/parse"
)

// rules is all that governs one agent's requests to one origin. It never changes.
type rules struct {
	policy  *match.Policy // nil while robots.txt is unreachable
	expires time.Time
	source  source
	pace    pace.Rules

	robots.Record                   // without its body
	sha256        [sha256.Size]byte // of that body
	size          int
}

// isFresh is false for nil.
func (r *rules) isFresh(now time.Time) bool { return r != nil && now.Before(r.expires) }

func (r *rules) serves(s *source) bool {
	return r.source.scheme == s.scheme && r.source.via == s.via &&
		(r.source.agent == s.agent || strings.EqualFold(r.source.agent, s.agent))
}

// newRules gives a record its meaning. Old has the policy for a copy that has not changed.
func newRules(c *config, s source, rec robots.Record, old *rules) *rules {
	r := &rules{source: s, Record: rec, expires: rec.Expires(c.CacheTTL)}
	r.Body = nil
	implied, _ := match.ForStatus(rec.Status)
	switch {
	case rec.Failure != nil && !rec.HasCopy(time.Now()):
		r.Copy = robots.Copy{}
		if c.AllowUnreachable {
			r.policy = &match.Policy{}
		}
	case c.ForbiddenDisallows && (rec.Status == http.StatusUnauthorized || rec.Status == http.StatusForbidden):
		r.policy, _ = match.ForStatus(0) // which forbids everything
	case implied != nil:
		r.policy = implied
	case rec.Body == nil:
		r.policy, r.sha256 = old.policy, old.sha256
	default:
		r.policy, r.sha256 = compile(c, s, *parse.Bytes(rec.Body)), sha256.Sum256(rec.Body)
	}
	return r.complete(c)
}

func suppliedRules(c *config, s source, file *parse.File) *rules {
	return (&rules{source: s, policy: compile(c, s, *file), expires: time.Now().Add(pace.Forever)}).complete(c)
}

func compile(c *config, s source, file parse.File) *match.Policy {
	file.Sitemaps = origin.Resolve(s.robotsURL(), file.Sitemaps)
	if len(c.Agents) > 0 {
		return match.Compile(&file, c.Agents...)
	}
	return match.Compile(&file, s.agent)
}

// complete works out once what every request would otherwise ask.
func (r *rules) complete(c *config) *rules {
	s := r.source
	r.size = int(reflect.TypeFor[rules]().Size()) + 96 + len(s.via) + len(s.agent) + r.Size()
	if r.policy == nil {
		return r
	}
	r.size += r.policy.Size()
	r.pace.Init(c.pace(), maphash.Comparable(seed, s.key()), r.policy, max(c.MinDelay, c.settings.lookup(s).MinDelay))
	return r
}

var seed = maphash.MakeSeed()
