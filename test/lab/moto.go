package lab

import "fmt"

// Moto starts moto, an imitation of AWS that others wrote, and returns its URL. It takes any credentials.
func Moto(t T) string {
	t.Helper()
	port := FreePort(t)
	p := Start(t, Command{Name: "moto_server", Args: []string{"--host=127.0.0.1", fmt.Sprint("--port=", port)}})
	p.AwaitLog(t, "Running on")
	return "http://" + loopback(port)
}
