//! Tokenizes words, numbers and symbols. Line breaks are white space, and `#` starts a comment.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct ParseError {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

pub type ParseResult<T> = Result<T, ParseError>;

/// The number of characters of the input that an error message quotes.
const MAX_QUOTED_LENGTH: usize = 24;

fn continues_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '.')
}

#[derive(Clone, Copy)]
pub struct Scanner<'t> {
    text: &'t str,
    /// The unread input, which never starts with white space or a comment.
    rest: &'t str,
}

impl<'t> Scanner<'t> {
    pub fn new(text: &'t str) -> Self {
        let mut scanner = Self { text, rest: text };
        scanner.advance(0);
        scanner
    }

    fn advance(&mut self, bytes: usize) -> &'t str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest.trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.trim_start_matches(|character| character != '\n').trim_start();
        }
        taken
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn fail<T>(&self, message: impl Into<String>) -> ParseResult<T> {
        let before = &self.text[..self.text.len() - self.rest.len()];
        let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
        Err(ParseError { line: before.matches('\n').count() + 1, column, message: message.into() })
    }

    pub fn fail_expected<T>(&self, description: &str) -> ParseResult<T> {
        let found: String =
            self.rest.chars().take(MAX_QUOTED_LENGTH).take_while(|next| !next.is_whitespace()).collect();
        if found.is_empty() {
            return self.fail(format!("expected {description}, but the text ends"));
        }
        self.fail(format!("expected {description}, but found '{}'", found.escape_debug()))
    }

    /// Returns true if the input continues with `token`, a symbol or a whole keyword.
    pub fn is_next(&self, token: &str) -> bool {
        let is_keyword = token.ends_with(char::is_alphanumeric);
        self.rest.strip_prefix(token).is_some_and(|after| !(is_keyword && after.starts_with(continues_word)))
    }

    pub fn consume(&mut self, token: &str) -> bool {
        let is_next = self.is_next(token);
        if is_next {
            self.advance(token.len());
        }
        is_next
    }

    pub fn expect(&mut self, token: &str) -> ParseResult<()> {
        if self.consume(token) { Ok(()) } else { self.fail_expected(&format!("'{token}'")) }
    }

    /// Returns the length of the next word or number, which ends before the `..` of a range.
    fn get_token_length(&self) -> usize {
        let mut characters = self.rest.char_indices();
        let end = characters.find(|&(position, next)| !continues_word(next) || self.rest[position..].starts_with(".."));
        end.map_or(self.rest.len(), |(position, _)| position)
    }

    pub fn peek_word(&self) -> Option<&'t str> {
        self.rest
            .starts_with(|first: char| first.is_alphabetic() || first == '_')
            .then(|| &self.rest[..self.get_token_length()])
    }

    /// Consumes the next word if `recognize` accepts it, and otherwise reports that `description` was expected.
    pub fn parse_word<T>(&mut self, description: &str, recognize: impl FnOnce(&'t str) -> Option<T>) -> ParseResult<T> {
        let Some(value) = self.peek_word().and_then(recognize) else { return self.fail_expected(description) };
        self.advance(self.get_token_length());
        Ok(value)
    }

    /// Consumes and returns the next token if it is a number without a sign.
    pub fn parse_numeral(&mut self) -> Option<&'t str> {
        if !self.rest.starts_with(|first: char| first.is_ascii_digit()) {
            return None;
        }
        let mut length = self.get_token_length();
        let (mantissa, after) = self.rest.split_at(length);
        if mantissa.ends_with('e') && !mantissa.starts_with("0x") && after.starts_with('-') {
            length += 1 + after[1..].bytes().take_while(u8::is_ascii_digit).count();
        }
        Some(self.advance(length))
    }

    /// Parses comma-separated items, up to and including `close`.
    pub fn parse_list<T>(
        &mut self,
        close: &str,
        mut parse_item: impl FnMut(&mut Self) -> ParseResult<T>,
    ) -> ParseResult<Vec<T>> {
        let mut items = Vec::new();
        while !self.consume(close) {
            if !items.is_empty() && !self.consume(",") {
                return self.fail_expected(&format!("',' or '{close}'"));
            }
            items.push(parse_item(self)?);
        }
        Ok(items)
    }

    /// Parses a sequence of items that are each enclosed in square brackets.
    pub fn parse_bracketed<T>(
        &mut self,
        mut parse_item: impl FnMut(&mut Self) -> ParseResult<T>,
    ) -> ParseResult<Vec<T>> {
        let mut items = Vec::new();
        while self.consume("[") {
            items.push(parse_item(self)?);
            self.expect("]")?;
        }
        Ok(items)
    }
}
