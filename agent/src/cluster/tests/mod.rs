mod discovery;
mod health;
mod inventory;
mod replica;
