package polite

import (
	"testing"

	"github.com/polite/polite/internal/lru"
)

// A refresh can end between a request's look at the cache and its joining of the refresh.
func TestNoRefreshStartsRightAfterAnother(t *testing.T) {
	c := newRobotsCache(lru.NewBudget(1<<20), 1<<20)
	v := &visit{source: source{scheme: "https", host: "a.test"}}
	c.watch(v)
	c.put(&rules{source: v.source})
	if c.joinRefresh(v, &refresh{}) != nil {
		t.Error("a refresh was started, though the rules had been replaced")
	}
	if c.unwatch(v); len(c.watches) != 0 {
		t.Errorf("%d watches are left", len(c.watches))
	}
}
