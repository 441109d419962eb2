package redisstore_test

import (
	"context"
	"log"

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

func ExampleStore_Check() {
	rdb := redis.NewClient(&redis.Options{Addr: "localhost:6379"})
	defer rdb.Close()
	store := redisstore.New(rdb, redisstore.Options{})
	if err := store.Check(context.Background()); err != nil {
		log.Print(err) // such as "redis: the server is a replica, so name its primary: ..."
	}
}
