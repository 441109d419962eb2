package filestore

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/polite/polite"
	"github.com/polite/polite/internal/redistest"
	"github.com/polite/polite/redisstore"
)

// The spans are whole hours, so that the time that the test takes doesn't show in the answers.
func TestAnswersAreThoseOfRedis(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	redis := redisstore.New(redistest.Start(t).Client(), redisstore.Options{})
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 1500 {
		key, id := fmt.Sprint(i/25), fmt.Sprint(random.IntN(5))
		hours := []time.Duration{0, 0, 0, 4, 8, 40}[random.IntN(6)] * time.Hour
		switch n := random.IntN(30); {
		case n == 0:
			r.must(errors.Join(r.store.Pause(ctx, key, hours), redis.Pause(ctx, key, hours)))
		case n < 10:
			gap := hours * time.Duration(n/8)
			r.must(errors.Join(r.store.Unlock(ctx, key, id, gap), redis.Unlock(ctx, key, id, gap)))
		default:
			c := polite.Claim{ID: id, Gap: hours, Lease: time.Duration(min(random.IntN(4), 1)) * time.Minute, Queue: hours > 0 && n%4 > 0}
			var answers [2]string
			for j, store := range []polite.Store{r.store, redis} {
				s, err := store.Lock(ctx, key, c)
				r.must(err)
				answers[j] = fmt.Sprint(s.Granted, s.Shut.Round(time.Hour), s.Paused.Round(time.Hour), s.Retry.Round(time.Hour))
			}
			if answers[0] != answers[1] {
				t.Fatalf("call %d, %+v: got %s, and from Redis %s", i, c, answers[0], answers[1])
			}
		}
	}
}
