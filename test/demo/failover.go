package main

import (
	"fmt"
	"net"
	"time"

	"github.com/signpost-dev/signpost/test/lab"
)

const (
	checkedName           = "shop." + zone
	firstNode, secondNode = "127.0.0.2", "127.0.0.3"
	checkInterval         = 300 * time.Millisecond
)

const checkedService = `apiVersion: v1
kind: Service
metadata:
  name: shop
  annotations:
    signpost.dev/hostname: ` + checkedName + `
    signpost.dev/target: ` + firstNode + `,` + secondNode + `
    signpost.dev/check: tcp:%d
spec:
  ports: [{port: 443}]
`

func (d *demo) failOver() {
	port := lab.FreePort(d.t)
	listen := func(address string) net.Listener {
		l, err := net.Listen("tcp", fmt.Sprint(address, ":", port))
		lab.Must(d.t, err)
		go func() {
			for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
				_ = conn.Close()
			}
		}()
		return l
	}
	first := listen(firstNode)
	listen(secondNode)

	step("Applying a Service with two servers and a check (sent every %s here, every 5s by default)", checkInterval)
	manifest := fmt.Sprintf(checkedService, port)
	show(manifest)
	began := time.Now()
	d.cluster.Apply(d.t, manifest)
	d.awaitAnswer(checkedName, began, firstNode, secondNode)
	d.operator.Await(d.t, func() error {
		if n := d.operator.Metric(d.t, "signpost_checked_targets", `health="passing"`); n != 2 {
			return fmt.Errorf("%v of the two servers pass", n)
		}
		return nil
	})

	step("Stopping the server at %s", firstNode)
	began = time.Now()
	lab.Must(d.t, first.Close())
	d.awaitAnswer(checkedName, began, secondNode)
	step("The event on the Service")
	show(d.cluster.AwaitEvent(d.t, "default", "shop", "CheckFailed").Message)

	step("Starting it again")
	began = time.Now()
	listen(firstNode)
	d.awaitAnswer(checkedName, began, firstNode, secondNode)
}
