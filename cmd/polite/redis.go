package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/polite/polite/redisstore"
)

func init() { logging.Disable() } // go-redis would print what we report anyway

// openStore tries the server at once, so that a wrong URL or ACL is one error and not one for each page.
func openStore(ctx context.Context, url string) (*redisstore.Store, *redis.Client, error) {
	const form = "write redis://[user:password@]host:port[/db], with any special character of the password as %XX"
	opts, err := redis.ParseURL(url)
	// A stray /, ? or # turns part of a password into a host, a path or an option, which errors quote.
	_, rest, _ := strings.Cut(url, "://")
	userinfo := rest[:max(strings.LastIndexByte(rest, '@'), 0)]
	if strings.ContainsAny(userinfo, "/?#") && !strings.HasPrefix(url, "unix://") || err != nil && strings.ContainsAny(url, "@=") {
		return nil, nil, errors.New("--redis: the URL doesn't parse; " + form)
	} else if err != nil {
		return nil, nil, fmt.Errorf("--redis: %w; %s", withoutURL(err), form)
	}
	opts.ContextTimeoutEnabled = true
	client := redis.NewClient(opts)
	store := redisstore.New(client, redisstore.Options{})
	if err := store.Check(ctx); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("--redis: can't use the server at %s: %w", opts.Addr, err), client.Close())
	}
	return store, client, nil
}
