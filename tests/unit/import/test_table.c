/* CSV and TSV: what each way of writing a table is read as. */
#include "tests/unit/import/cases.h"

static void a_vector_in_one_cell(void **state)
{
	const struct reading readings[] = {
		{"vector\n\"[0.5, -2]\"\n", "{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{"vector\n\"[ 0.5 -2. ]\"\n", "{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{"vector\n\"[5.e-01\n -2.e+00]\"\n", "{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{"vector\n\"{0.5,-2}\"\n", "{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{"vector\n\"(0.5, -2,)\"\n", "{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{"vector\n\"0.5 -2\"\n", "{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{"vector\n\"[[0.5,-2]]\"\n", "{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{"vector\n\"array([0.5, -2.], dtype=float32)\"\n",
		 "{'id':'1','embedding':[0.5,-2]}\n",
		 {0}},
		{"vector\n\"[np.float32(0.5), np.float32(-2.0)]\"\n",
		 "{'id':'1','embedding':[0.5,-2]}\n",
		 {0}},
		{"vector\n\"[0,5; -2]\"\n", "{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{"vector\n\"[0,5 −2,0]\"\n", "{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{"vector\n\"[1,0,0]\"\n", "{'id':'1','embedding':[1,0,0]}\n", {0}},
		{"vector\n\"[0,5, -2]\"\n", "bad 2:1 *--decimal*", {0}},
		{"vector\n\"[0,5, -2]\"\n",
		 "{'id':'1','embedding':[0.5,-2]}\n",
		 {.decimal = DECIMAL_COMMA}},
		{"vector\n[0.5 1. ... 2. 3.]\n", "bad 2:1 *abbreviated*", {0}},
		{"vector\n\"[0.5, -2\"\n", "bad 2:1 *closing bracket*", {0}},
		{"vector\n\"[1,,2]\"\n", "bad 2:1 *missing*", {0}},
		{"vector\n[1 nan]\n", "bad 2:1 *not a finite*", {0}},
		{"vector\n[1 1e39]\n", "bad 2:1 *too large*", {0}},
		{"vector\n[]\n", "bad 2:1 *empty*", {0}},
	};

	CHECK_READINGS("a.csv", readings);
}

static void a_vector_in_many_columns(void **state)
{
	const struct reading readings[] = {
		{"V2,ID,V1\n-2,a,0.5\n", "{'id':'a','embedding':[0.5,-2]}\n", {0}},
		{"id,0,1\na,0.5,-2\n", "{'id':'a','embedding':[0.5,-2]}\n", {0}},
		{"0,1\n0.5,-2\n", "note *--no-header*\n{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{"id;emb[0];emb[1]\na;0,5;-2\n", "{'id':'a','embedding':[0.5,-2]}\n", {0}},
		{"0.5,-2\n", "{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{"0,5;-2\n", "{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{"0.5   -2\n", "{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{"0.5\t-2\n", "{'id':'1','embedding':[0.5,-2]}\n", {0}},
		{",0,1\n7,0.5,-2\n",
		 "note *\n{'id':'1','metadata':{'column_1':7},'embedding':[0.5,-2]}\n",
		 {0}},
		{"id,x,y\na,0.5,-2\n",
		 "{'id':'a','embedding':[0.5,-2]}\n",
		 {.column = {NULL, NULL, "x:y"}}},
		{"a 0.5 -2\n",
		 "{'id':'a','embedding':[0.5,-2]}\n",
		 {.no_header = true, .delimiter = ' ', .column = {"1"}}},
		{"id,v1,v2,x1,x2\na,1,2,3,4\n", "stop 1:0 *--vector-column*", {0}},
		{"id,v1,v3\na,1,2\n", "stop 1:0 *skip or repeat*'v3'*", {0}},
		{"0,1\n2,3\n", "stop 1:0 *--header-line 1 or --no-header*", {0}},
		{"a,1,2\nb,3,4\n", "stop 1:0 *--no-header*", {0}},
		{"id,v1,v2\na,1,\n", "bad 2:3 in 'v2', *missing\n", {0}},
		{"text,line1,line2\nt,a,b\n", "*'metadata':{'line1':'a','line2':'b'}}\n", {0}},
		{"id,v1,v2\na,1,2\nb,3,4\nTotal,4,6\n", "*[3,4]}\nnote line 4 *totals*", {0}},
		{"id,v1,v2\na,1,2\nb,3,4\ntotal,9,6\n", "*'total'*", {0}},
	};

	CHECK_READINGS("a.csv", readings);
}

static void columns_have_one_type(void **state)
{
	const struct reading readings[] = {
		{"text,n\nt,007\nt,12\n",
		 "{'id':'1','document':'t','metadata':{'n':'007'}}\n{'id':'2','document':'t','metadata':{'n':'12'}}\n",
		 {0}},
		{"text,n\nt,1\nt,2.5\nt,\n",
		 "{'id':'1','document':'t','metadata':{'n':1.0}}\n{'id':'2','document':'t','metadata':{'n':2.5}}\n{'id':'3','document':'t'}\n",
		 {0}},
		{"text,n\nt,9007199254740993\n",
		 "{'id':'1','document':'t','metadata':{'n':9007199254740993}}\n",
		 {0}},
		{"text,n\nt,99999999999999999999\n",
		 "{'id':'1','document':'t','metadata':{'n':'99999999999999999999'}}\n",
		 {0}},
		{"text,n\nt,+4420\n", "{'id':'1','document':'t','metadata':{'n':'+4420'}}\n", {0}},
		{"text,n\nt,TRUE\nt,false\n",
		 "{'id':'1','document':'t','metadata':{'n':true}}\n{'id':'2','document':'t','metadata':{'n':false}}\n",
		 {0}},
		{"text,n\nt,1\nt,N/A\n",
		 "note *line 3\n{'id':'1','document':'t','metadata':{'n':1}}\n{'id':'2','document':'t'}\n",
		 {0}},
		{"text,n\nt,$5\nt,6 kg\n", "note *a unit*'$5'*", {0}},
		{"id,text\n12.0,t\n",
		 "note *line 2*reformatted*\n{'id':'12.0','document':'t'}\n",
		 {0}},
		{"text,n\nt,NA\nt,EU\n",
		 "{'id':'1','document':'t','metadata':{'n':'NA'}}\n{'id':'2','document':'t','metadata':{'n':'EU'}}\n",
		 {0}},
		{"text,n\nt,1\nt,about 2\n",
		 "note *stays text*line 3*\n{'id':'1','document':'t','metadata':{'n':'1'}}\n{'id':'2','document':'t','metadata':{'n':'about 2'}}\n",
		 {0}},
		{"text,n\nt,1.10\n",
		 "{'id':'1','document':'t','metadata':{'n':'1.10'}}\n",
		 {.as_text = (const char *[]){"n"}, .as_text_count = 1}},
	};

	CHECK_READINGS("a.csv", readings);
}

static void decimal_marks(void **state)
{
	const struct reading readings[] = {
		{"text;n\nt;1,5\nt;1.234\n",
		 "note *\n{'id':'1','document':'t','metadata':{'n':1.5}}\n{'id':'2','document':'t','metadata':{'n':1234.0}}\n",
		 {0}},
		{"text;n\nt;1.5\nt;1.234\n",
		 "{'id':'1','document':'t','metadata':{'n':1.5}}\n{'id':'2','document':'t','metadata':{'n':1.234}}\n",
		 {0}},
		{"text,n\nt,1.234\n", "{'id':'1','document':'t','metadata':{'n':1.234}}\n", {0}},
		{"text;n\nt;1.234\n", "stop 2:2 *--decimal*", {0}},
		{"text,n\nt,\"1,234\"\n", "stop 2:2 *--decimal*", {0}},
		{"text;n\nt;1.234\n",
		 "{'id':'1','document':'t','metadata':{'n':1234}}\n",
		 {.decimal = DECIMAL_COMMA}},
		{"text;n\nt;1,234\n",
		 "{'id':'1','document':'t','metadata':{'n':1.234}}\n",
		 {.decimal = DECIMAL_COMMA}},
		{"text;n\nt;1,5\nt;2.5\n",
		 "note *stays text*\n{'id':'1','document':'t','metadata':{'n':'1,5'}}\n{'id':'2','document':'t','metadata':{'n':'2.5'}}\n",
		 {0}},
	};

	CHECK_READINGS("a.csv", readings);
}

static void roles(void **state)
{
	const struct reading readings[] = {
		{"Text,content\nt,c\n", "*'document':'t','metadata':{'content':'c'}}\n", {0}},
		{"page_content\nt\n", "note *\n{'id':'1','document':'t'}\n", {0}},
		{"text,document\na,b\n", "stop 1:0 *--text-column*", {0}},
		{"text,n\nt,[1 2]\n", "stop 2:2 *looks like a vector*", {0}},
		{"a,b\nt,c\n", "stop 1:0 *'a', 'b'\n", {0}},
		{"text,n,n\nt,1,2\n", "stop 1:0 two columns*", {0}},
		{"text\nt\n", "stop 1:0 --id-column x names no column*", {.column = {"x"}}},
		{"id,n\n5,t\n",
		 "{'id':'1','document':'t','metadata':{'id':5}}\n",
		 {.column = {"", "N"}}},
	};

	CHECK_READINGS("a.csv", readings);
}

static void rows_and_quotes(void **state)
{
	const struct reading readings[] = {
		{"text\none, two\n", "{'id':'1','document':'one, two'}\n", {0}},
		{"text,n\r\n\"a\r\nb\",1\r\nt\r\n", "*'a\\nb'*\nbad 4:2 *ends after 1*", {0}},
		{"text\tn\n5\" disk\t1\n", "*'5\\' disk'*", {0}},
		{"text\tn\n\"a\" b\t1\nt\t2\n", "bad 2:1 *--no-quotes*\n{'id':'2',*", {0}},
		{"text\tn\n\"a\" b\t1\n", "*'\\'a\\' b'*", {.no_quotes = true}},
		{"text,n\nt,1\n\"t,2\nt,3\n",
		 "{'id':'1','document':'t','metadata':{'n':1}}\nbad 3:1 *never closed*",
		 {0}},
		{"text,n\nt,1,2\n", "bad 2:3 *3 cells*", {0}},
		{"```csv\ntext\nt\n```\n", "{'id':'1','document':'t'}\n", {0}},
		{"text,n\n,1\n", "bad 2:1 *neither*", {0}},
		{"Report, March\n\nid,text,n\n1,t,5\n",
		 "note *line 3*\n{'id':'1','document':'t','metadata':{'n':5}}\n",
		 {0}},
		{"text,n\nt,1\n",
		 "{'id':'1','document':'t','metadata':{'n':1}}\n",
		 {.header_line = 1}},
		{"text\ncaf\xE9\n", "bad 2:1 *--encoding*", {0}},
		{"text\ncaf\xE9\n", "*'café'*", {.encoding = "windows-1252"}},
		{"text\nxin ch\xE0o", "*'xin chào'*", {.encoding = "windows-1258"}},
	};

	CHECK_READINGS("a.csv", readings);
}

static void a_header_or_a_row(void **state)
{
	const struct read_options by_position = {.column = {"1", "2"}};
	const struct reading readings[] = {
		{"1\tone\n2\ttwo\n", "stop 1:0 *--header-line 1 or --no-header\n", by_position},
		{"a,one,NA\nb,two,5\n", "stop 1:0 *--no-header\n", by_position},
		{"a,[1 2]\nb,[3 4]\n", "stop 1:0 *--no-header\n", {.column = {"1", NULL, "2"}}},
		{"id,text\na,t\n", "{'id':'a','document':'t'}\n", by_position},
		{"no,line\n7,t\n", "note taking line 1 *\n{'id':'7','document':'t'}\n",
		 by_position},
		{"sku,line\na,t\n", "{'id':'a','document':'t'}\n", {.column = {"sku", "line"}}},
		{"a,t,3\n",
		 "stop 1:0 *--vector-column*",
		 {.column = {"1", "2"}, .no_header = true}},
		{"a,t,3,4\n",
		 "note *\n{'id':'a','document':'t','embedding':[3,4]}\n",
		 {.column = {"1", "2"}, .no_header = true}},
		{"2 2\n\" 1 2\n7 3 4 \n",
		 "{'id':'\\'','embedding':[1,2]}\n{'id':'7','embedding':[3,4]}\n",
		 {0}},
		{"9 1\na 1\n", "note *promises 9 rows*\n{'id':'a','embedding':[1]}\n", {0}},
		{"1 3\n1 2 3\n", "{'id':'1','embedding':[1,2,3]}\n", {0}},
		{"3 2\n5 6\n", "{'id':'1','embedding':[3,2]}\n{'id':'2','embedding':[5,6]}\n", {0}},
		{"1 2\n0.5 6\n", "stop 1:0 *--no-header*", {0}},
		{"the 0.5 2\n, 1 2\n", "stop *GloVe*--delimiter space*", {0}},
		{"2,3\n1,2,3\n4,5,6\n", "stop 1:0 no other row fits*", {0}},
	};

	CHECK_READINGS("a.csv", readings);
}

static void stray_quotes(void **state)
{
	const struct reading readings[] = {
		{"id,text\n1,\"a\n2,b\"\n", "stop 2:0 *line 3*--quotes or --no-quotes\n", {0}},
		{"id,text\n1,\"a\n2,b\"\nshort\n", "stop 2:0 *--quotes*", {0}},
		{"id,text\n1,\"a\n2,b\"\n", "{'id':'1','document':'a\\n2,b'}\n", {.quotes = true}},
		{"\"id\",\"text\"\n1,\"a\n2,b\"\n", "{'id':'1','document':'a\\n2,b'}\n", {0}},
		{"id,a,text\n1,\"a,t\n2,b,u\"\n", "bad 2:3 *lines up to 3*--no-quotes*", {0}},
		{"id,text\na ,t\nb,u\n",
		 "{'id':'a','document':'t'}\n{'id':'b','document':'u'}\n",
		 {0}},
		{"id,text\n1,\"a\nb\"\n", "{'id':'1','document':'a\\nb'}\n", {0}},
		{"id\ttext\n1\t\"a\n2\tb \"c\n3\td\n",
		 "bad 2:2 the row runs on to line 3, *\n{'id':'3'*",
		 {0}},
		{"id\ttext\n1\t\"a\"\n2\tb\n", "note *line 2; --no-quotes keeps them\n*", {0}},
	};

	CHECK_READINGS("a.csv", readings);
}

static void rows_of_totals(void **state)
{
	const struct reading readings[] = {
		{"id,text,n\na,t,1\nb,u,2\nTotal:,,9.5\n\n", "*'n':2}}\nnote line 4 *totals*", {0}},
		{"id,text,n\na,t,1\nb,u,2\nSumme,,3\n", "*'n':2}}\nnote line 4 *totals*", {0}},
		{"n,text\n1,t\n2,u\nTotal\n", "*'n':2}}\nnote line 4 *totals*", {0}},
		{"text;n\nt;1,5\nu;2\nTOTAL;3,5\n", "*'n':2.0}}\nnote line 4 *totals*", {0}},
		{"text,vector\nt,[1]\nTotal,\n", "*[1]}\nnote line 3 *totals*", {0}},
		{"text,n\nt,1\nu,2\ntotal,7\n", "*'document':'total'*", {0}},
		{"text,n\nt,1\nu,2\nv,3\n", "*'document':'v'*", {0}},
		{"id,text,n\na,t,1\nTotal,,1\nb,u,2\n", "*bad 3:2 *", {0}},
	};

	CHECK_READINGS("a.csv", readings);
}

static void objects_in_cells(void **state)
{
	const struct reading readings[] = {
		{"text,metadata,n\nt,\"{\"\"a\"\":[1,2.5],\"\"b\"\":NaN}\",1\nu,null,\nv,{},\n",
		 "note *\n{'id':'1','document':'t','metadata':{'a':[1.0,2.5],'n':1}}\n{'id':'2','document':'u'}\n{'id':'3','document':'v'}\n",
		 {0}},
		{"text,metadata\nt,{'a': 1}\nu,{'a': 2}\n",
		 "note *only looks like*line 2*\n{'id':'1','document':'t','metadata':{'metadata':'{?a?: 1}'}}\n{'id':'2'*",
		 {0}},
		{"text\tmetadata\nt\t{\"a\":1}\n",
		 "*{'metadata':'{\\'a\\':1}'}}\n",
		 {.as_text = (const char *[]){"metadata"}, .as_text_count = 1}},
		{"text\tmore\nt\t{\"a\":1}\n", "note *--metadata-column*{'more':'{*", {0}},
		{"text\tmore\nt\t{\"a\":1}\n", "*'metadata':{'more.a':1}}\n", {.flatten = true}},
		{"text\tmetadata\nt\t{\"a\":{\"b\":1}}\n", "bad 2:2 *--flatten*", {0}},
		{"text\tmetadata\ta\nt\t{\"a\":1}\t2\n", "bad 2:3 *twice*", {0}},
		{"text,vector,n\nt,[1],2\n",
		 "{'id':'1','document':'t'}\n",
		 {.ignored = (const char *[]){"vector", "3"}, .ignored_count = 2}},
	};

	CHECK_READINGS("a.csv", readings);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_vector_in_one_cell),
		cmocka_unit_test(a_vector_in_many_columns),
		cmocka_unit_test(columns_have_one_type),
		cmocka_unit_test(decimal_marks),
		cmocka_unit_test(roles),
		cmocka_unit_test(rows_and_quotes),
		cmocka_unit_test(a_header_or_a_row),
		cmocka_unit_test(stray_quotes),
		cmocka_unit_test(rows_of_totals),
		cmocka_unit_test(objects_in_cells),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
