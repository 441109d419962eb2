package match

import (
	"strings"

	"github.com/polite/polite/parse"
)

// An indexBuilder spells rules and files them in an index.
type indexBuilder struct {
	*index
	patterns strings.Builder
}

func (x *index) build(d parse.Dialect, groups []*parse.Group) {
	count, size := 0, 0
	for _, g := range groups {
		count += len(g.Rules)
		for i := range g.Rules {
			size += len(g.Rules[i].Pattern)
		}
	}
	x.rules, x.buckets = make([]rule, 0, count), make([]bucket, count)
	b := indexBuilder{index: x}
	b.patterns.Grow(size)
	for _, g := range groups {
		for i := range g.Rules {
			switch r := &g.Rules[i]; {
			case r.Pattern == "" || r.Pattern[0] != '/' && r.Pattern[0] != '*':
			case d == parse.Google:
				b.addGoogle(r)
			default:
				b.addRFC(r)
			}
		}
	}
	if x.text = b.patterns.String(); len(x.text) != size {
		x.text = strings.Clone(x.text) // drops the spare room
	}
}

func (b *indexBuilder) addRFC(r *parse.Rule) {
	pattern, sig := r.Pattern, signature(r.Pattern)
	if sig&sigUnusual != 0 || sig&sigDollar != 0 && strings.IndexByte(pattern, '$') < len(pattern)-1 {
		pattern = spellPattern(pattern)
		sig = signature(pattern)
	}
	b.add(r, pattern, sig)
}

func (b *indexBuilder) addGoogle(r *parse.Rule) {
	pattern := spellGooglePattern(r.Pattern)
	b.add(r, pattern, signature(pattern))
	if name := strings.LastIndexByte(pattern, '/') + 1; r.Allow && name > 0 && strings.HasPrefix(pattern[name:], "index.htm") {
		folder := pattern[:name] + "$"
		b.add(r, folder, signature(folder))
		b.rules[len(b.rules)-1].implied = true
	}
}

func (b *indexBuilder) add(written *parse.Rule, pattern string, sig uint32) {
	b.rules = append(b.rules, rule{})
	r, head := &b.rules[len(b.rules)-1], pattern
	if sig&(sigStar|sigDollar) != 0 {
		head, r.anchored = cutHead(pattern)
	}
	r.allow, r.line, r.needs = written.Allow, int32(written.Line), sig&^(sigStar|sigDollar)
	r.start = uint32(b.patterns.Len())
	r.headEnd, r.end = r.start+uint32(len(head)), r.start+uint32(len(pattern))
	b.patterns.WriteString(pattern)
	if pattern != written.Pattern {
		b.patterns.WriteString(written.Pattern)
	}

	added := ref(len(b.rules))
	if len(head) < 2 {
		b.roots = append(b.roots, root{added, r.needs})
		return
	}
	chain := b.chain(head)
	r.next, *chain = *chain, added
	word, bit := b.filter(head)
	*word |= bit
	b.lengths[head[1]%16] |= 1 << (uint(len(head)) % 32)
	b.longest = max(b.longest, uint32(len(head)))
}
