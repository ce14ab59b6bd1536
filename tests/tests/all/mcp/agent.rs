//! An MCP client on a child's standard input and output.

use mirage_tests::{Mirage, Output, Process};
use serde_json::{Value, json};

pub struct Agent {
    process: Process,
    last_id: u64,
    pub instructions: String,
}

impl Agent {
    /// Starts `mirage mcp ARGUMENTS`, and shakes hands.
    pub fn start(mirage: &Mirage, arguments: &[&str]) -> Self {
        let mut command = mirage.command(&["mcp"]);
        let process = Process::spawn(command.args(arguments).stdin(std::process::Stdio::piped()));
        let mut agent = Self { process, last_id: 0, instructions: String::new() };
        let client = json!({ "name": "test", "version": "1" });
        let hello =
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
        agent.instructions =
            agent.ask("initialize", hello)["instructions"].as_str().unwrap().into();
        agent.send(json!({ "method": "notifications/initialized" }));
        agent
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.process.feed(format!("{message}\n").as_bytes());
    }

    /// Sends a line as it is, and gives the next reply.
    pub fn ask_verbatim(&mut self, line: &str) -> Value {
        self.process.feed(format!("{line}\n").as_bytes());
        serde_json::from_str(&self.process.next_line()).unwrap()
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
        loop {
            let reply: Value = serde_json::from_str(&self.process.next_line()).unwrap();
            if reply["id"] == self.last_id {
                assert!(reply["error"].is_null(), "{reply}");
                return reply["result"].clone();
            }
        }
    }

    /// The tool's text, as an error if it says so.
    pub fn call(&mut self, name: &str, arguments: Value) -> Result<String, String> {
        let result = self.ask("tools/call", json!({ "name": name, "arguments": arguments }));
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }

    pub fn shell(&mut self, command: &str) -> String {
        self.call("shell", json!({ "command": command })).unwrap()
    }

    pub fn leave(mut self) -> Output {
        self.process.close_stdin();
        self.process.output()
    }
}
