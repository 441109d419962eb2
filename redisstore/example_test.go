package redisstore_test

import (
	"github.com/redis/go-redis/v9"
	"github.com/polite/polite"
	"github.com/polite/polite/redisstore"
)

func ExampleNew() {
	rdb := redis.NewClient(&redis.Options{Addr: "localhost:6379"})
	defer rdb.Close()
	client := polite.Wrap(nil, polite.Options{
		UserAgent: "MyBot/1.0",
		Store:     redisstore.New(rdb, redisstore.Options{}),
	})
	defer client.CloseIdleConnections()
}
