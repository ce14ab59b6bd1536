// This program runs one script in a new workspace, with nothing of Mirage's but the stubs that
// `buf generate` makes from its protos. A plane's address is HOST:PORT or unix:PATH.
package main

import (
	"context"
	"fmt"
	"os"

	"google.golang.org/grpc"

	mirage "mirage/client/gen/mirage/v1"
)

func run(ctx context.Context, dataAddress, commandAddress, script string) (int, error) {
	// Dial and WithInsecure are in every gRPC 1.x. Their successors are not in Debian 12.
	plaintext := grpc.WithInsecure()
	data, err := grpc.Dial(dataAddress, plaintext)
	if err != nil {
		return 1, err
	}
	defer data.Close()
	command, err := grpc.Dial(commandAddress, plaintext)
	if err != nil {
		return 1, err
	}
	defer command.Close()

	workspaces := mirage.NewWorkspaceServiceClient(data)
	created, err := workspaces.CreateWorkspace(ctx, &mirage.CreateWorkspaceRequest{
		Workspace: &mirage.Workspace{Mounts: []*mirage.Mount{{Source: "memory", Prefix: "/work"}}},
	})
	if err != nil {
		return 1, err
	}
	id := created.GetWorkspace().GetId()
	defer workspaces.DeleteWorkspace(ctx, &mirage.DeleteWorkspaceRequest{Workspace: id})

	ran, err := mirage.NewExecServiceClient(command).Exec(ctx, &mirage.ExecRequest{
		Workspace: id,
		Cwd:       "/work",
		Source:    &mirage.ExecRequest_ScriptBytes{ScriptBytes: []byte(script)},
	})
	if err != nil {
		return 1, err
	}
	os.Stdout.Write(ran.GetStdout())
	os.Stderr.Write(ran.GetStderr())
	return int(ran.GetExitCode()), nil
}

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: client DATA_PLANE COMMAND_PLANE SCRIPT")
		os.Exit(2)
	}
	code, err := run(context.Background(), os.Args[1], os.Args[2], os.Args[3])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(code)
}
