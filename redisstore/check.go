package redisstore

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// neededCommands is all that the script and its callers run. docs/fleet.md has the same list.
const neededCommands = "+eval +evalsha +time +get +set +del"

// Check tries every command that the Store needs, on keys that no host has. Call
// it at the start, so that a wrong address or password, a replica or too narrow
// an ACL is one clear error, and not a failure of every request.
func (s *Store) Check(ctx context.Context) error {
	name := "check-" + rand.Text()
	for _, kind := range []string{"robots:", "turn:", "fetch:"} { // an ACL may list them one by one
		if err := s.checkKey(ctx, s.prefix+kind+name); err != nil {
			return fmt.Errorf("redis: %w", err)
		}
	}
	return nil
}

// checkKey runs one command at a time, since a script's error doesn't say which was refused.
func (s *Store) checkKey(ctx context.Context, key string) error {
	keys := []string{key}
	inScript := func(command ...string) func() *redis.Cmd {
		return func() *redis.Cmd { return s.client.Eval(ctx, "redis.call(unpack(ARGV)) return 1", keys, command) }
	}
	for _, step := range []struct {
		command string
		try     func() *redis.Cmd
	}{
		{"EVAL", func() *redis.Cmd { return s.client.Eval(ctx, "return 1", keys) }},
		{"TIME", inScript("TIME")},
		{"SET", inScript("SET", key, "", "PX", "1000")},
		{"GET", inScript("GET", key)},
		{"DEL", inScript("DEL", key)},
		{"EVALSHA", func() *redis.Cmd { return script.Run(ctx, s.client, keys, "get") }},
	} {
		if err := await(ctx, step.try).Err(); err != nil {
			return s.explain(step.command, err)
		}
	}
	return nil
}

// explain adds the remedy to a server's refusal. The wording of those differs between versions.
func (s *Store) explain(command string, err error) error {
	says := func(words string) bool { return strings.Contains(err.Error(), words) }
	switch {
	case says("unknown command"):
		return fmt.Errorf("the server has no %s, so it may be a Sentinel: %w", command, err)
	case says("READONLY"), says("MASTERDOWN"):
		return fmt.Errorf("the server is a replica, so name its primary: %w", err)
	case says("MOVED"):
		return fmt.Errorf("the server is a node of a Cluster, and the client is for a single server: %w", err)
	case says("'select'"):
		return fmt.Errorf("the ACL must allow +select for a database other than 0: %w", err)
	case says("NOPERM"), says("ACL"), says("The user executing the script"):
		return fmt.Errorf("the ACL refuses %s on our keys, and must allow ~%s* %s: %w", command, s.prefix, neededCommands, err)
	}
	return err
}
