//! Prints every device of this machine, why a back end has none, and which one programs would get.

use std::process::ExitCode;

use strida::prelude::*;

fn main() -> ExitCode {
    println!("{}\n", devices());
    match AnyDevice::best() {
        Ok(device) => {
            println!("AnyDevice::best() is {device}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
