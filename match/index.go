package match

import (
	"cmp"
	"hash/maphash"
	"math/bits"
	"strings"

	"github.com/polite/polite/parse"
)

// An index finds the rule that decides a target without looking at most rules.
//
// A rule's head is its pattern up to the first * or a final $, and only a rule
// whose head is a prefix of the target can match. So the rules are in a hash
// table by head, in which a target's prefixes are looked up. Unlike a sorted
// list, that is built in linear time, and doesn't slow down as it grows.
//
// Two cheap tests spare most prefixes from being hashed: whether some head
// has the same length and second byte, and then a one-bit Bloom filter.
type index struct {
	text    string // all patterns, so that a policy is few objects and has few pointers
	rules   []rule // in file order
	buckets []bucket
	roots   []root     // the rules whose head is "" or "/", which start every target
	longest uint32     // of the heads
	lengths [16]uint32 // by second byte, bit n%32 is set if a head has length n
}

// A ref is an index into the rules plus one, so that zero is no rule.
type ref int32

// A bucket is a slot of the hash table, and a word of the filter.
type bucket struct {
	chain  ref
	filter uint32
}

// A root repeats what rules out most wildcard rules, so that a scan reads little memory.
type root struct {
	rule  ref
	needs uint32
}

// A rule is a range of the index's text, in the one spelling. The pattern as
// written, if it differs, lies between there and the next rule.
type rule struct {
	needs               uint32 // the signature of the bytes that a match must have
	next                ref    // in its chain
	start, headEnd, end uint32
	line                int32

	allow    bool
	anchored bool // it ends in $
	implied  bool // it is no line of its own, but Google's Allow for the folder of an index.html
}

var seed = maphash.MakeSeed()

func (x *index) chain(head string) *ref {
	i, _ := bits.Mul64(maphash.String(seed, head), uint64(len(x.buckets)))
	return &x.buckets[i].chain
}

// filter returns the place in the filter of a head of two bytes or more, from a sample of them.
func (x *index) filter(head string) (word *uint32, bit uint32) {
	n := uint(len(head))
	sample := uint32(n)<<24 | uint32(head[n/2])<<16 | uint32(head[n-2])<<8 | uint32(head[n-1])
	scaled := uint64(sample*0x9E3779B1) * uint64(len(x.buckets)) // Fibonacci hashing
	return &x.buckets[scaled>>32].filter, 1 << (uint32(scaled) >> 27)
}

// A target is a path and query in the one spelling.
type target struct {
	plain  searcher
	folded searcher // after foldQuery
	sig    uint32   // of both
}

func newTarget(plain, folded string, sig uint32) *target {
	var t target
	t.plain.text, t.folded.text, t.sig = plain, folded, sig
	return &t
}

// decide returns the best rule that matches t.
func (x *index) decide(t *target) (best ref) {
	// A head that reaches into the query has a ?, so it meets the folded target.
	s := t.folded.text[:min(len(t.folded.text), int(x.longest))]
	for base := 0; len(s) >= max(base, 2); base += 32 {
		lengths := x.lengths[s[1]%16] & uint32(uint64(2)<<min(len(s)-base, 31)-1)
		if base == 0 {
			lengths &^= 1<<0 | 1<<1 // these bits stand for longer heads, such as 32 and 33
		}
		for ; lengths != 0; lengths &= lengths - 1 {
			head := s[:base+bits.TrailingZeros32(lengths)]
			if word, bit := x.filter(head); *word&bit != 0 {
				for i := *x.chain(head); i != 0; i = x.rules[i-1].next {
					if x.rules[i-1].needs&^t.sig == 0 {
						best = x.better(i, best, t)
					}
				}
			}
		}
	}
	for _, r := range x.roots {
		if r.needs&^t.sig == 0 {
			best = x.better(r.rule, best, t)
		}
	}
	return best
}

// better returns the challenger if it beats the best so far and matches t, and else best.
func (x *index) better(challenger, best ref, t *target) ref {
	r := &x.rules[challenger-1]
	if best != 0 && !r.beats(&x.rules[best-1]) {
		return best
	}
	s := &t.plain
	if r.needs&sigQuestion != 0 {
		s = &t.folded
	}
	head := x.text[r.start:r.headEnd]
	if strings.HasPrefix(s.text, head) && (r.headEnd == r.end || s.matchesTail(x.text[r.headEnd:r.end], len(head), r.anchored)) {
		return challenger
	}
	return best
}

// beats puts the longer pattern first, then Allow, then the earlier line.
func (r *rule) beats(other *rule) bool {
	if length, otherLength := r.end-r.start, other.end-other.start; length != otherLength {
		return length > otherLength
	}
	if r.allow != other.allow {
		return r.allow
	}
	return r.start < other.start
}

// allows is also true of no rule at all.
func (x *index) allows(i ref) bool { return i == 0 || x.rules[i-1].allow }

func (x *index) asWritten(i ref) parse.Rule {
	if i == 0 {
		return parse.Rule{}
	}
	r, next := &x.rules[i-1], len(x.text)
	if int(i) < len(x.rules) {
		next = int(x.rules[i].start)
	}
	return parse.Rule{Allow: r.allow, Pattern: cmp.Or(x.text[r.end:next], x.text[r.start:r.end]), Line: int(r.line)}
}

func (x *index) allAsWritten() (rules []parse.Rule) {
	for i := range x.rules {
		if !x.rules[i].implied {
			rules = append(rules, x.asWritten(ref(i+1)))
		}
	}
	return rules
}
