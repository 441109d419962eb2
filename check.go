package polite

import (
	"errors"
	"time"
)

// check finds the rules for v, and refuses it if they forbid it.
func (t *Transport) check(v *visit) error {
	if err := t.findRules(v); err != nil {
		return err
	}
	return v.verdict(v.rules)
}

// findRules sets v.rules to rules that have a policy.
func (t *Transport) findRules(v *visit) error {
	if err := v.cancelled(); err != nil {
		return err
	}
	if v.rules = t.robots.newest(v); !v.rules.isFresh(v.now) {
		if err := t.renewRules(v); err != nil {
			return err
		}
	}
	if v.rules.policy == nil {
		return unreachable(v.url(), v.rules.Failure)
	}
	return nil
}

// renewRules replaces v.rules, which are missing or stale, unless the old copy must do for now.
func (t *Transport) renewRules(v *visit) error {
	if settings := t.settings.lookup(v.source); settings.Robots != nil {
		v.rules = t.suppliedRules(v.source.clone(), settings.Robots)
		t.robots.put(v.rules)
		return nil
	}
	t.robots.watch(v)
	v.now = time.Now()
	for {
		if v.rules = t.robots.newest(v); v.rules.isFresh(v.now) {
			return nil
		}
		hasCopy := v.rules != nil && v.rules.HasCopy(v.now)
		if pause := t.hosts.Paused(v.queue, v.now); pause.Reason != "" {
			if hasCopy {
				return nil // The request is checked again when its turn comes.
			}
			v.waiter.Yield()
			if err := v.sitOut(pause); err != nil {
				return err
			}
			continue
		}
		own := t.newRefresh(v)
		r := t.robots.joinRefresh(v, own)
		if r == nil {
			continue
		}
		if r.audience.join(); r == own {
			go r.run(v.rules)
		}
		if hasCopy && v.rules.IsDown() {
			return nil // Nobody waits for the next try. We never leave its audience, so it goes on.
		}
		v.waiter.Yield()
		if err := v.await(&r.audience); err != nil {
			return err
		}
		if r == own {
			v.reported = r.reported
		}
		switch {
		case r.err == nil:
			v.rules = r.rules
			return nil
		case !errors.Is(r.err, errInterrupted):
			return throttled(v.url(), storeRefusal(r.err, v.now))
		}
	}
}
