package filestore

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/polite/polite"
)

type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("a request was sent")
}

// TestFormatV1StillOpens loads files that were written at the moment when fake time starts. The fixture never changes.
func TestFormatV1StillOpens(t *testing.T) {
	inFakeTime(t, func(r rig, ctx context.Context) {
		r.must(os.CopyFS(r.dir, os.DirFS("testdata/v1")))
		time.Sleep(30 * time.Second)
		if _, age, err := r.store.Get(ctx, "robots:https://file.test"); age != 30*time.Second || err != nil {
			t.Errorf("the age is %v, %v", age, err)
		}
		transport := polite.NewTransport(noNetwork{}, polite.Options{UserAgent: "Bot", Store: r.store})
		if yes, no := transport.Check(ctx, "https://file.test/"), transport.Check(ctx, "https://file.test/private"); yes != nil || !errors.Is(no, polite.ErrDisallowed) {
			t.Errorf("got %v and %v", yes, no)
		}
		r.wantLock("turn:held.test", "new", time.Hour, "false 0 0 60")
		r.wantLock("turn:held.test", "newer", time.Hour, "false 0 0 120") // so WAITER has kept its place
		r.wantLock("turn:held.test", "HOLDER", time.Hour, "true 0 0 0")
		time.Sleep(time.Hour - 30*time.Second)
		r.wantLock("turn:file.test", "new", 0, "false 120 240 240")
	})
}

func FuzzDecode(f *testing.F) {
	now := time.Unix(1e9, 0)
	f.Add(entry{kindValue, now, time.Hour, []byte("a\nb")}.encode(), int64(0))
	f.Add([]byte(`{"idle":-5,"gap":9223372036854775807,"paused":9,"holder":"a","lease":7,"line":[{"id":"b","left":-9223372036854775808}]}`), int64(3))
	f.Fuzz(func(t *testing.T, data []byte, age int64) {
		e := decode(data)
		if again := decode(e.encode()); !reflect.DeepEqual(again, e) {
			t.Errorf("%+v came back as %+v", e, again)
		}
		sound := entry{kindLock, now.Add(-time.Duration(age)), century, data}
		if file := sound.encode(); !bytes.Equal(decode(file).body, data) || decode(file[:len(file)-1]).kind != kindDamaged {
			t.Errorf("%q is misread, whole or cut", file)
		}
		for _, e := range []entry{e, sound} { // the second gets data past the checksum
			l := e.lockAt(now)
			s := l.claim(polite.Claim{ID: "new", Gap: time.Second, Lease: time.Second, Queue: true})
			if s.Shut < 0 || s.Shut > day || s.Paused < 0 || s.Paused > day || !s.Granted && s.Retry <= 0 || l.lifetime() <= 0 {
				t.Errorf("%+v answered %+v", l, s)
			}
		}
	})
}
